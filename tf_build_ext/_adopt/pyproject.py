"""Add the adopted extensions to a pyproject.toml, keeping all that it has."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import VERSION_PATTERN

from .._config.pyproject import TOOL, read_pyproject, read_table
from .._config.requirements import names_tensorflow
from .._util.files import read_or_empty
from .choose import Adopted
from .setup_py import SetupReading

_BACKEND = "tf_build_ext.backend"


def updated_pyproject(
    root: Path, adopted: Sequence[Adopted], setup: SetupReading, plugin: str, notes: list[str]
) -> bytes:
    """`plugin` is the requirement that installs tf-build-ext."""
    before = read_or_empty(root / "pyproject.toml")
    table = read_table(root)
    declared = {extension.get("output") for extension in table.extensions}
    new = [extension for extension in adopted if extension.output not in declared]
    if not new:
        return before
    has_project = "project" in read_pyproject(root)
    document = tomlkit.parse(before.decode("utf-8-sig").replace("\r\n", "\n"))
    if (
        has_project
        or setup.arguments is not None
        or b"[metadata]" in read_or_empty(root / "setup.cfg")
    ):
        _use_backend(document, plugin, notes)
    if setup.arguments is not None and table.uses_setup_py and _is_in_the_way(setup, adopted):
        _replace_setup_py(document, root, setup.arguments, adopted, notes)
    text = tomlkit.dumps(document)
    for extension in new:
        keys = {key: _value(value) for key, value in extension.table.items()}
        origin = re.sub(r"[\0-\x1f\x7f]", "?", extension.library.origin)
        heading = f"# From {origin}.\n[[tool.{TOOL}.extensions]]"
        text = f"{text.rstrip()}\n\n{heading}\n{tomlkit.dumps(keys)}"
    return text.lstrip("\n").replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()


def _inline(keys: Mapping[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(keys)
    return table


def _value(value: Any) -> Any:
    item: Any = tomlkit.array() if isinstance(value, list) else tomlkit.item(value)
    for element in value if isinstance(value, list) else ():
        item.append(_inline(element) if isinstance(element, dict) else element)
    return item.multiline(True) if isinstance(value, list) and len(item.as_string()) > 80 else item


def _tool(document: Any, name: str) -> Any:
    return document.setdefault("tool", tomlkit.table(is_super_table=True)).setdefault(
        name, tomlkit.table()
    )


def _use_backend(document: Any, plugin: str, notes: list[str]) -> None:
    system = document.setdefault("build-system", tomlkit.table())
    backend = system.get("build-backend", "setuptools")
    if not backend.startswith(("setuptools", _BACKEND)):
        notes.append(f"pip builds this project with {backend}, which makes no op")
        return
    # The backend asks for a TensorFlow if it needs one, and the old pin would not install.
    kept = [line for line in system.get("requires", ()) if not _is_tensorflow(line)]
    system["requires"] = kept if any(line.startswith(TOOL) for line in kept) else [*kept, plugin]
    system["build-backend"] = _BACKEND


def _is_tensorflow(line: str) -> bool:
    try:
        return names_tensorflow(Requirement(line))
    except InvalidRequirement:
        return False


def _lines(value: Any) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value or ()
    return [
        text for line in lines if isinstance(line, str) and (text := line.partition("#")[0].strip())
    ]


def _is_in_the_way(setup: SetupReading, adopted: Sequence[Adopted]) -> bool:
    arguments = setup.arguments or {}
    required = _lines(arguments.get("install_requires")) + _lines(arguments.get("setup_requires"))
    return (
        setup.needs_more_than_setuptools
        or any(extension.library.origin == "setup.py" for extension in adopted)
        or any(_is_adopted(extension, adopted) for extension in arguments.get("ext_modules", ()))
        or any(map(_is_tensorflow, required))
    )


def _is_adopted(extension: Mapping[str, Any], adopted: Sequence[Adopted]) -> bool:
    """An extension with no sources only makes setuptools call the project's own command."""
    sources = {Path(source).as_posix() for source in extension["sources"]}
    return not sources or any(sources <= other.library.sources for other in adopted)


def _replace_setup_py(
    document: Any,
    root: Path,
    arguments: Mapping[str, Any],
    adopted: Sequence[Adopted],
    notes: list[str],
) -> None:
    """Carry over what a wheel needs of a setup.py that would build the ops the old way."""
    notes.append(
        "setup.py would no longer work, so pyproject.toml has its metadata, and `setup-py = false`"
    )
    _tool(document, TOOL)["setup-py"] = False
    if "project" not in document:
        keys = _project(root, arguments, notes)
        document["project"] = {key: _value(value) for key, value in keys.items() if value}
    for key in ("packages", "package_dir", "package_data", "py_modules", "ext_modules"):
        value = arguments.get(key)
        if key == "package_data" and value:
            value = {package or "*": list(patterns) for package, patterns in value.items()}
        elif key == "ext_modules":
            value = list(_ordinary_extensions(value or (), adopted, notes))
        if value:
            _tool(document, "setuptools").setdefault(key.replace("_", "-"), _value(value))


def _project(root: Path, arguments: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
    version = str(arguments.get("version"))
    is_valid = re.fullmatch(VERSION_PATTERN, version, re.VERBOSE | re.IGNORECASE)
    required = _lines(arguments.get("install_requires"))
    notes += (
        f"the requirement {line} is left out, so that your TensorFlow stays"
        for line in filter(_is_tensorflow, required)
    )
    extras = arguments.get("extras_require") or {}
    entry_points = arguments.get("entry_points")
    scripts = _lines(entry_points.get("console_scripts")) if isinstance(entry_points, dict) else ()
    return {
        "name": re.sub(r"[^A-Za-z0-9._]+", "-", arguments.get("name") or root.name).strip("-._"),
        "version": version if is_valid else "0",
        "description": " ".join(str(arguments.get("description") or "").split()),
        "dependencies": [line for line in required if not _is_tensorflow(line)],
        "optional-dependencies": {
            name: _lines(lines) for name, lines in extras.items() if re.fullmatch(r"[\w.-]+", name)
        },
        "scripts": dict(re.split(r"\s*=\s*", line, maxsplit=1) for line in scripts),
    }


def _ordinary_extensions(
    extensions: Sequence[Mapping[str, Any]], adopted: Sequence[Adopted], notes: list[str]
) -> Iterator[Any]:
    for extension in (extension for extension in extensions if not _is_adopted(extension, adopted)):
        paths = [*extension["sources"], *extension["include_dirs"]]
        is_plain = all(
            isinstance(path, str) and not re.search(r"^/|\.(pyx|cu|i)$", path) for path in paths
        )
        if (
            is_plain
            and not extension["define_macros"]
            and isinstance(extension["extra_compile_args"], list)
        ):
            yield {key.replace("_", "-"): value for key, value in extension.items() if value}
        else:
            notes.append(
                f"setup.py's {extension['name']} is no TensorFlow op, and is no longer built"
            )
