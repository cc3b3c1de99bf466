"""Read pyproject.toml, and check its [tool.tf-build-ext] table."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from .._util.errors import BuildError, suggest
from .._util.files import read_or_empty
from .options import PARSERS, module_name, parse_spec
from .precedence import FILE_SETTINGS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TOOL = "tf-build-ext"
EXTENSION_KEYS = ("name", "sources", *(option.replace("_", "-") for option in PARSERS))
REQUIREMENT_KEYS = ("dependencies", "optional-dependencies")
TABLE_KEYS = ("extensions", "setup-py", *REQUIREMENT_KEYS, *FILE_SETTINGS)


@dataclass(frozen=True)
class ToolTable:
    extensions: tuple[dict[str, Any], ...] = ()  # the arguments of each TFExtension
    settings: Mapping[str, object] = field(default_factory=dict)
    dependencies: list[str] | None = None
    optional_dependencies: dict[str, list[str]] | None = None
    uses_setup_py: bool = True


def read_toml(path: Path) -> dict[str, Any]:
    """A file that does not exist counts as empty."""
    try:
        return tomllib.loads(read_or_empty(path).decode())
    except UnicodeDecodeError:
        raise BuildError(f"{path} is not in UTF-8.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        if read_or_empty(path).startswith(b"\xef\xbb\xbf"):
            raise BuildError(
                f"{path} starts with a byte order mark, which pip and setuptools refuse.",
                "Save it as UTF-8 without BOM.",
            ) from None
        raise BuildError(f"{path} is not valid TOML: {error}.", "Correct it.") from None


def read_pyproject(root: Path) -> dict[str, Any]:
    return read_toml(root / "pyproject.toml")


def read_table(root: Path) -> ToolTable:
    # A file that has nothing to do with the plugin may be broken without stopping it.
    text = read_or_empty(root / "pyproject.toml").replace(b"\0", b"")
    if not re.search(rb"(?i)tf.?build.?ext", text):
        return ToolTable()
    pyproject = read_pyproject(root)
    try:
        return _parse(pyproject)
    except BuildError as error:
        raise BuildError(f"pyproject.toml: {error.cause}", error.remedy) from None


def _parse(pyproject: Mapping[str, Any]) -> ToolTable:
    tools = pyproject.get("tool", {})
    if TOOL in pyproject:
        raise BuildError(f"[{TOOL}] is not under tool.", f"Write [tool.{TOOL}].")
    for name in tools:
        if name != TOOL and re.fullmatch(r"(?i)tf.?build.?ext", name):
            raise BuildError(f"[tool.{name}] is misspelt.", f"Write [tool.{TOOL}].")
    table = tools.get(TOOL, {})
    if not isinstance(table, dict):
        raise BuildError(f"tool.{TOOL} is not a table.", f"Write [[tool.{TOOL}.extensions]].")
    for key in table:
        if key in EXTENSION_KEYS:
            raise BuildError(
                f"{key} is a key of an extension, not of [tool.{TOOL}].",
                f"Move it under [[tool.{TOOL}.extensions]].",
            )
        if key not in TABLE_KEYS:
            raise BuildError(f"[tool.{TOOL}] has no key {key!r}.", suggest(key, TABLE_KEYS))
    extensions = table.get("extensions", [])
    if not (isinstance(extensions, list) and all(isinstance(item, dict) for item in extensions)):
        raise BuildError(
            "extensions is not an array of tables.",
            f"Start each with [[tool.{TOOL}.extensions]], in double brackets.",
        )
    if not isinstance(uses_setup_py := table.get("setup-py", True), bool):
        raise BuildError(f"setup-py is {uses_setup_py!r}.", "Give true or false.")
    _check_requirements(table, pyproject.get("project"))
    return ToolTable(
        tuple(map(_arguments, extensions)),
        {key: value for key, value in table.items() if key in FILE_SETTINGS},
        table.get("dependencies"),
        table.get("optional-dependencies"),
        uses_setup_py,
    )


def _arguments(extension: Mapping[str, Any]) -> dict[str, Any]:
    for key in extension:
        if key in TABLE_KEYS:
            raise BuildError(
                f"{key} is a key of [tool.{TOOL}], not of an extension.",
                f"Move it under [tool.{TOOL}], before the first extension.",
            )
        if key not in EXTENSION_KEYS:
            raise BuildError(f"an extension has no key {key!r}.", suggest(key, EXTENSION_KEYS))
    options = {key.replace("-", "_"): value for key, value in extension.items()}
    name, sources = options.pop("name", None), options.pop("sources", None)
    if name is None and isinstance(output := options.get("output"), str) and output.strip("./\\"):
        parts = PurePosixPath(output.replace("\\", "/")).with_suffix("").parts
        name = ".".join(module_name(part.replace(".", "_")) for part in parts)
    if name is None:
        raise BuildError("an extension has no name.", 'Add one, as in name = "my_package._ops".')
    if sources is None:
        raise BuildError(f"{name} has no sources.", 'Add them, as in sources = ["csrc/*.cc"].')
    if isinstance(macros := options.get("define_macros"), list):
        options["define_macros"] = list(map(_macro, macros))
    try:
        parse_spec(name, sources, options)
    except BuildError as error:
        raise BuildError(_as_in_toml(error.cause), _as_in_toml(error.remedy)) from None
    return {"name": name, "sources": sources, **options}


def _macro(item: object) -> object:
    """TOML has no None, so a macro is "NAME" or "NAME=value", or an array of one or two."""
    if isinstance(item, str):
        name, equals, value = item.partition("=")
        return name, value if equals else None
    return [*item, None] if isinstance(item, list) and len(item) == 1 else item


def _as_in_toml(message: str) -> str:
    """Respell a message about TFExtension's keywords."""
    message = message.replace('("NAME", "value") or ("NAME", None)', '"NAME=value" or "NAME"')
    message = message.replace("True or False", "true or false")
    keywords = rf"(?<![\w'./])({'|'.join(PARSERS)})\b(?![\w'./:])"
    return re.sub(keywords, lambda found: found[0].replace("_", "-"), message)


def _check_requirements(table: Mapping[str, Any], project: Mapping[str, Any] | None) -> None:
    for key in REQUIREMENT_KEYS:
        if key in table and project is not None and key not in project.get("dynamic", ()):
            raise BuildError(
                f"[tool.{TOOL}] has {key}, and [project] does not list it as dynamic.",
                f'Add dynamic = ["{key}"] to [project].',
            )
    extras = table.get("optional-dependencies", {})
    if not isinstance(extras, dict):
        raise BuildError(f"optional-dependencies is {extras!r}.", "Give a table of arrays.")
    for lines in (table.get("dependencies", []), *extras.values()):
        if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
            raise BuildError(f"the dependencies {lines!r} are not an array of strings.")
        for line in lines:
            try:
                Requirement(line)
            except InvalidRequirement as error:
                raise BuildError(f"{line!r} is not a requirement: {error}") from None
