"""Add the adopted extensions to a pyproject.toml, keeping all that it has."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import VERSION_PATTERN

from .._config.pyproject import TOOL, read_pyproject, read_table
from .._config.requirements import names_tensorflow
from .._util.files import read_or_empty
from .choose import Adopted, Choice
from .infer import INFERRED
from .repository import Repository
from .setup_py import SetupReading

_BACKEND = "tf_build_ext.backend"


def updated_pyproject(
    repository: Repository, choice: Choice, setup: SetupReading, plugin: str, notes: list[str]
) -> bytes:
    """`plugin` is the requirement that installs tf-build-ext."""
    root, adopted = repository.root, choice.extensions
    before, table = read_or_empty(root / "pyproject.toml"), read_table(root)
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
    if setup.arguments is not None and table.uses_setup_py and _is_in_the_way(setup, choice):
        _replace_setup_py(document, root, setup.arguments, notes)
    _add_ordinary_extensions(document, choice, setup, notes)
    if "setuptools" in document.get("tool", ()):  # setuptools reads that only beside [project].
        document.setdefault("project", {"name": _project(root, {}, [])["name"], "version": "0"})
    _add_generated_files(document, repository, choice, notes)
    text = tomlkit.dumps(document)
    for extension in new:
        keys = {key: _value(value) for key, value in extension.table.items()}
        origin = re.sub(r"[\0-\x1f\x7f]", "?", extension.library.origin)
        origin = origin.capitalize() if origin == INFERRED else f"From {origin}"
        heading = f"# {origin}.\n[[tool.{TOOL}.extensions]]"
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


def _is_in_the_way(setup: SetupReading, choice: Choice) -> bool:
    arguments, adopted = setup.arguments or {}, choice.extensions
    required = _lines(arguments.get("install_requires")) + _lines(arguments.get("setup_requires"))
    return (
        setup.needs_more_than_setuptools
        or any(extension.library.origin == "setup.py" for extension in adopted)
        or any(_is_adopted(extension, adopted) for extension in arguments.get("ext_modules", ()))
        or any(map(_is_tensorflow, required))
        or any(library.origin != "setup.py" for _, library in choice.ordinary.values())
    )


def _is_adopted(extension: Mapping[str, Any], adopted: Sequence[Adopted]) -> bool:
    """An extension with no sources only makes setuptools call the project's own command."""
    sources = {Path(source).as_posix() for source in extension["sources"]}
    return not sources or any(sources <= other.library.sources for other in adopted)


def _replace_setup_py(
    document: Any, root: Path, arguments: Mapping[str, Any], notes: list[str]
) -> None:
    """Carry over what a wheel needs of a setup.py that would build the ops the old way."""
    notes.append(
        "setup.py would no longer work, so pyproject.toml has its metadata, and `setup-py = false`"
    )
    _tool(document, TOOL)["setup-py"] = False
    if "project" not in document:
        keys = _project(root, arguments, notes)
        document["project"] = {key: _value(value) for key, value in keys.items() if value}
    for key in ("packages", "package_dir", "package_data", "py_modules"):
        value = arguments.get(key)
        if key == "package_data" and value:
            value = {package or "*": list(patterns) for package, patterns in value.items()}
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


def _add_ordinary_extensions(
    document: Any, choice: Choice, setup: SetupReading, notes: list[str]
) -> None:
    runs_setup_py = document.get("tool", {}).get(TOOL, {}).get("setup-py", True)
    for table, library in choice.ordinary.values():
        if library.origin == "setup.py" and runs_setup_py:
            continue
        options = _tool(document, "setuptools")
        folders = options.get("package-dir") or (setup.arguments or {}).get("package_dir") or {}
        name = _module_name(library.outputs[-1], folders)
        listed = options.setdefault("ext-modules", tomlkit.array().multiline(True))
        if name is None:
            notes.append(f"{library.outputs[-1]} is in no package. Build it with {library.origin}")
        elif name not in (other["name"] for other in listed):
            listed.append(_inline({"name": name, **table}))
            needs = ", which needs Cython" * any(x.endswith(".pyx") for x in table["sources"])
            notes.append(f"setuptools builds the module {name} from {library.origin}{needs}")


def _module_name(output: str, package_dir: Mapping[str, str]) -> str | None:
    """Return the name under which setuptools builds an extension at this place."""
    path = Path(output).with_name(Path(output).name.partition(".")[0])
    for package, folder in sorted({"": ".", **package_dir}.items(), key=lambda x: -len(x[1])):
        if path.is_relative_to(folder):
            return ".".join(filter(None, [package, *path.relative_to(folder).parts]))
    return None


def _add_generated_files(
    document: Any, repository: Repository, choice: Choice, notes: list[str]
) -> None:
    """Keep the code that the old build wrote, if the new one or the repository's Python uses it."""
    needed = {name for extension in choice.extensions for name in extension.files}
    for name, text in repository.generated.items():
        folder = repository.root / posixpath.dirname(name)
        if name in needed or (name.endswith(".py") and any(folder.glob("*.py"))):
            files = _tool(document, TOOL).setdefault("generated-files", tomlkit.table())
            files.setdefault(name, tomlkit.string(text, multiline=True))
            notes.append(f"the old build wrote {name}, so pyproject.toml has its text")
