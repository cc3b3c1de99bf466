"""Read pyproject.toml, and check its [tool.tf-build-ext] table."""

import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from .._util.errors import BuildError, suggest
from .._util.files import read_or_empty
from .flags import split_macro
from .options import PARSERS, module_name, parse_spec
from .precedence import FILE_SETTINGS
from .spec import FIELDS, HEADER_SUFFIXES, SUFFIXES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TOOL = "tf-build-ext"
EXTENSION_KEYS = {name.replace("_", "-"): field for name, field in FIELDS.items()}
TABLE_KEYS = {
    "extensions": "The libraries of TensorFlow ops to build.",
    "setup-py": "With false, the project's setup.py is not run.",
    "generated-files": "By its path, the text of each Python or C++ file that a build writes.",
    "dependencies": "The project's dependencies. A published build narrows those on TensorFlow.",
    "optional-dependencies": "The project's extras. A published build narrows those on TensorFlow.",
    **FILE_SETTINGS,
}


@dataclass(frozen=True)
class ToolTable:
    extensions: tuple[dict[str, Any], ...] = ()  # the arguments of each TFExtension
    settings: Mapping[str, object] = field(default_factory=dict)
    dependencies: list[str] | None = None
    optional_dependencies: dict[str, list[str]] | None = None
    uses_setup_py: bool = True
    generated_files: Mapping[str, str] = field(default_factory=dict)


def read_toml(path: Path) -> dict[str, Any]:
    """A file that does not exist counts as empty."""
    try:
        return tomllib.loads(read_or_empty(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BuildError(f"{path} is not in UTF-8.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"{path} is not valid TOML: {error}.", "Correct it, in UTF-8.") from None


def read_pyproject(root: Path) -> dict[str, Any]:
    return read_toml(root / "pyproject.toml")


def read_table(root: Path) -> ToolTable:
    # A file that has nothing to do with the plugin may be broken without stopping it. One with a
    # NUL cannot be searched, and reading it says why.
    if not re.search(rb"(?i)tf.?build.?ext|\0", read_or_empty(root / "pyproject.toml")):
        return ToolTable()
    return parse_table(read_pyproject(root))


def parse_table(pyproject: Mapping[str, Any]) -> ToolTable:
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
    _check_keys(table, f"[tool.{TOOL}]", TABLE_KEYS, f"[[tool.{TOOL}.extensions]]")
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
        _generated_files(table.get("generated-files", {})),
    )


def _generated_files(files: object) -> dict[str, str]:
    if not (isinstance(files, dict) and all(isinstance(text, str) for text in files.values())):
        raise BuildError(
            f"generated-files is {files!r}.", 'Write each as "pkg/version.py" = "text".'
        )
    for name in files:
        path = PureWindowsPath(name)
        if (
            path.anchor
            or ".." in path.parts
            or not name.endswith((".py", *SUFFIXES, *HEADER_SUFFIXES))
        ):
            raise BuildError(
                f"generated-files has {name!r}.", "Name a Python or C++ file in the project."
            )
    return files


def _check_keys(table: Mapping[str, Any], name: str, keys: Collection[str], other: str) -> None:
    """`other` says where the keys of the other kind of table go."""
    for key in (key for key in table if key not in keys):
        is_misplaced = key in TABLE_KEYS or key in EXTENSION_KEYS
        remedy = f"Move it under {other}." if is_misplaced else suggest(key, keys)
        raise BuildError(f"{name} has no key {key!r}.", remedy)


def _arguments(extension: Mapping[str, Any]) -> dict[str, Any]:
    before = f"[tool.{TOOL}], before the first extension"
    _check_keys(extension, "an extension", EXTENSION_KEYS, before)
    options = {key.replace("-", "_"): value for key, value in extension.items()}
    name, sources = options.pop("name", None), options.pop("sources", None)
    if sources is None and "dual_sources" in options:
        sources = []
    if name is None and isinstance(output := options.get("output"), str) and output.strip("./\\"):
        name = default_name(output)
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


def default_name(output: str) -> str:
    """Return the name of an extension that has only an `output`."""
    parts = PurePosixPath(output.replace("\\", "/")).with_suffix("").parts
    return ".".join(module_name(part.replace(".", "_")) for part in parts)


def _macro(item: object) -> object:
    """TOML has no None, so a macro is "NAME" or "NAME=value", or an array of one or two."""
    if isinstance(item, str):
        return split_macro(item)
    return [*item, None] if isinstance(item, list) and len(item) == 1 else item


def _as_in_toml(message: str) -> str:
    """Respell a message about TFExtension's keywords."""
    message = message.replace('("NAME", "value") or ("NAME", None)', '"NAME=value" or "NAME"')
    message = message.replace("True or False", "true or false")
    keywords = rf"(?<![\w'./])({'|'.join(PARSERS)})\b(?![\w'./:])"
    return re.sub(keywords, lambda found: found[0].replace("_", "-"), message)


def _check_requirements(table: Mapping[str, Any], project: Mapping[str, Any] | None) -> None:
    for key in ("dependencies", "optional-dependencies"):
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
