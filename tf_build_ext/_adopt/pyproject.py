"""Add the adopted extensions to a pyproject.toml, keeping all that it has."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from .._config.pyproject import TOOL, default_name, parse_table, read_pyproject, read_table
from .._util.errors import BuildError
from .._util.files import read_or_empty
from .choose import Adopted, Choice
from .infer import INFERRED
from .metadata import (
    has_old_requirements,
    is_tensorflow,
    project_keys,
    read_setup_cfg,
    setuptools_keys,
)
from .model import UNKNOWN_ANSWER
from .repository import Repository
from .setup_py import SetupReading

_BACKEND = "tf_build_ext.backend"
_MADE_UP = re.compile(rf"{UNKNOWN_ANSWER}|MagicMock|/absent\b|\b2\.15\.0\b")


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
    project, configured = read_pyproject(root).get("project"), read_setup_cfg(root)
    document = tomlkit.parse(before.decode("utf-8-sig").replace("\r\n", "\n"))
    is_package = project is not None or setup.arguments is not None or bool(configured)
    if is_package:
        _use_backend(document, plugin, notes)
    arguments = configured | (setup.arguments or {})
    if table.uses_setup_py and (has_old_requirements(arguments) or _is_in_the_way(setup, choice)):
        _replace_setup_py(document, root, arguments, notes)
    for line in filter(is_tensorflow, (project or {}).get("dependencies", ())):
        notes.append(f"[project] requires {line}. Remove that if your TensorFlow does not meet it")
    _add_ordinary_extensions(document, choice, setup, notes)
    if "setuptools" in document.get("tool", ()):  # setuptools reads that only beside [project].
        document.setdefault("project", project_keys(arguments, root.name, notes))
        if not is_package:  # It would guess at packages, and build modules under src.
            _tool(document, "setuptools").setdefault("py-modules", [])
    _add_generated_files(document, repository, choice, notes)
    text = tomlkit.dumps(document)
    names = {extension["name"] for extension in table.extensions}
    for extension in new:
        keys = {key: _value(value) for key, value in extension.table.items()}
        name = default_name(extension.output)
        while name in names:  # as for a-b/op.so and a_b/op.so
            keys["name"] = name = f"{name}_"
        names.add(name)
        origin = re.sub(r"[\0-\x1f\x7f]", "?", extension.library.origin)
        origin = origin.capitalize() if origin == INFERRED else f"From {origin}"
        heading = f"# {origin}.\n[[tool.{TOOL}.extensions]]"
        text = f"{text.rstrip()}\n\n{heading}\n{tomlkit.dumps(keys)}"
    _check(text)
    return text.lstrip("\n").replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()


def _check(text: str) -> None:
    """Refuse to write what a build would refuse to read."""
    try:
        text.encode()
        parse_table(tomlkit.parse(text).unwrap())
    except (BuildError, TOMLKitError, UnicodeError) as error:
        cause = error.cause if isinstance(error, BuildError) else error
        raise BuildError(
            f"adopt has written nothing, because a build would refuse the result: {cause}",
            "Write the table yourself, or name the sources, as in: "
            "tf-build-ext build op.cc op.cu -o op.so --compat",
        ) from None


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
    kept = [line for line in system.get("requires", ()) if not is_tensorflow(line)]
    system["requires"] = kept if any(line.startswith(TOOL) for line in kept) else [*kept, plugin]
    system["build-backend"] = _BACKEND


def _is_in_the_way(setup: SetupReading, choice: Choice) -> bool:
    arguments, adopted = setup.arguments, choice.extensions
    if arguments is None:
        return False
    return (
        setup.needs_more_than_setuptools
        or any(extension.library.origin == "setup.py" for extension in adopted)
        or any(_is_adopted(extension, adopted) for extension in arguments.get("ext_modules", ()))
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
    if (root / "setup.py").exists():
        notes.append(
            "setup.py would no longer work, so pyproject.toml has its metadata, "
            "and `setup-py = false`"
        )
        _tool(document, TOOL)["setup-py"] = False
    if "project" not in document:
        keys = project_keys(arguments, root.name, notes)
        document["project"] = {key: _value(value) for key, value in keys.items()}
    for key, value in setuptools_keys(arguments).items():
        _tool(document, "setuptools").setdefault(key, _value(value))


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
            is_cython = any(source.endswith(".pyx") for source in table["sources"])
            needs = ", which needs Cython" if is_cython else ""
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
            if _MADE_UP.search(text):
                notes.append(f"{name} has values from adopt's mock of TensorFlow. Correct them")
