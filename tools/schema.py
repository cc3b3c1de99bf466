"""Write tf_build_ext/schema.json, which validate-pyproject and editors read, from the options."""

import json
import typing
from pathlib import Path
from typing import Any

from tf_build_ext._config import spec
from tf_build_ext._config.architectures import ArchitectureChoice
from tf_build_ext._config.precedence import FILE_SETTINGS
from tf_build_ext._config.pyproject import EXTENSION_KEYS, TABLE_KEYS, TOOL

PATH = Path(__file__).parents[1] / "tf_build_ext/schema.json"


def _array(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _table(properties: dict[str, Any], **more: object) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": False, "properties": properties, **more}


_STRING = {"type": "string"}
_STRINGS = _array(_STRING)
_SOURCE = _table({"path": _STRING, "args": _STRINGS}, required=["path", "args"])
_SOURCES = _array({"anyOf": [_STRING, _SOURCE]})
_BY_TYPE: dict[object, dict[str, Any]] = {
    bool: {"type": "boolean"},
    str: _STRING,
    str | None: _STRING,
    spec.Words: _STRINGS,
    spec.Macros: _array({"type": ["string", "array"], "minItems": 1, "maxItems": 2}),
    spec.CudaMode: {"enum": typing.get_args(spec.CudaMode)},
    ArchitectureChoice | None: _STRINGS,
}
# These keys take more than their field's type shows, or belong to no extension.
_BY_KEY: dict[str, dict[str, Any]] = {
    "sources": _SOURCES,
    "cuda-sources": _SOURCES,
    "dual-sources": _SOURCES,
    "extra-compile-args": {"anyOf": [_STRINGS, _table({"cxx": _STRINGS, "nvcc": _STRINGS})]},
    "setup-py": {"type": "boolean"},
    "generated-files": {"type": "object", "additionalProperties": {"type": "string"}},
    "dependencies": _STRINGS,
    "optional-dependencies": {"type": "object", "additionalProperties": _STRINGS},
    **{key: {"type": ["boolean", "integer", "string"]} for key in FILE_SETTINGS},
    "python": {"anyOf": [_STRING, _STRINGS]},
    "launcher": {"anyOf": [_STRING, _STRINGS]},
    "cache-dir": _STRING,
}


def render() -> str:
    extension = {
        key: {"description": field.description, **(_BY_KEY.get(key) or _BY_TYPE[field.type])}
        for key, field in EXTENSION_KEYS.items()
    }
    is_named = [{"required": ["name"]}, {"required": ["output"]}]
    has_sources = [{"required": ["sources"]}, {"required": ["dual-sources"]}]
    types = {
        **_BY_KEY,
        "extensions": _array(
            _table(extension, allOf=[{"anyOf": is_named}, {"anyOf": has_sources}])
        ),
    }
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": f"urn:{TOOL}:schema",
        "title": f"[tool.{TOOL}] in pyproject.toml",
        **_table({key: {"description": text, **types[key]} for key, text in TABLE_KEYS.items()}),
    }
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    PATH.write_text(render(), newline="\n")
