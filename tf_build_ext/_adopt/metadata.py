"""Turn the arguments of an old setup() into what setuptools accepts in a pyproject.toml."""

import configparser
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import VERSION_PATTERN

from .._config.includes import read_text
from .._config.requirements import names_tensorflow

# An old release of one of these would make pip replace or break TensorFlow.
_NEEDED_BY_TENSORFLOW = {"absl-py", "grpcio", "h5py", "keras", "numpy", "protobuf", "tensorboard"}
_MODULE = re.compile(r"[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*)*")


def read_setup_cfg(root: Path) -> dict[str, str]:
    """Return those arguments in setup.cfg that a [project] table would override."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(root / "setup.cfg"))
    except configparser.Error:  # setuptools says what is wrong.
        return {}
    sections = (parser[name] for name in ("metadata", "options") if name in parser)
    keys = ("name", "version", "description", "install_requires")
    return {key: section[key] for section in sections for key in keys if key in section}


def project_keys(arguments: Mapping[str, Any], folder: str, notes: list[str]) -> dict[str, Any]:
    """Return [project]. `folder` names a project that has no name."""
    name = re.sub(r"[^A-Za-z0-9._]+", "-", str(arguments.get("name") or folder)).strip("-._")
    version = str(arguments.get("version"))
    is_valid = re.fullmatch(VERSION_PATTERN, version, re.VERBOSE | re.IGNORECASE)
    extras = arguments.get("extras_require") or {}
    entry_points = arguments.get("entry_points")
    scripts = _lines(entry_points.get("console_scripts")) if isinstance(entry_points, dict) else []
    keys = {
        "name": name or "project",
        "version": version if is_valid else "0",
        "description": " ".join(str(arguments.get("description") or "").split()),
        "dependencies": _usable(arguments.get("install_requires"), notes),
        "optional-dependencies": {
            extra: _usable(lines, notes)
            for extra, lines in extras.items()
            if re.fullmatch(r"[A-Za-z\d]([\w.-]*[A-Za-z\d])?", extra)
        },
        "scripts": dict(re.findall(r"(?m)^(\S+?) *= *([\w.:]+)", "\n".join(scripts))),
    }
    return {key: value for key, value in keys.items() if value}


def setuptools_keys(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return [tool.setuptools]. setup() also took a package's path for its name."""
    folders, data = (arguments.get(key) or {} for key in ("package_dir", "package_data"))
    keys = {
        "packages": _modules(arguments.get("packages")),
        "package-dir": {_dotted(package): folder for package, folder in folders.items()},
        "package-data": {_dotted(package) or "*": _lines(files) for package, files in data.items()},
        "py-modules": _modules(arguments.get("py_modules")),
        "script-files": _lines(arguments.get("scripts")),
    }
    return {key: value for key, value in keys.items() if value}


def has_old_requirements(arguments: Mapping[str, Any]) -> bool:
    """Tell whether pip would refuse them, or change the user's TensorFlow for them."""
    notes: list[str] = []
    for key in ("install_requires", "setup_requires"):
        _usable(arguments.get(key), notes)
    return bool(notes)


def is_tensorflow(line: str) -> bool:
    try:
        return names_tensorflow(Requirement(line))
    except InvalidRequirement:
        return False


def _usable(lines: Any, notes: list[str]) -> list[str]:
    kept = []
    for line in _lines(lines):
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            notes.append(f"the requirement {line} is left out, because pip no longer reads it")
            continue
        has_limit = any(x.operator in ("==", "===", "~=", "<", "<=") for x in requirement.specifier)
        is_needed = canonicalize_name(requirement.name) in _NEEDED_BY_TENSORFLOW
        if names_tensorflow(requirement) or (is_needed and has_limit):
            notes.append(f"the requirement {line} is left out, so that your TensorFlow stays")
        else:
            kept.append(line)
    return kept


def _lines(value: Any) -> list[str]:
    lines = value.splitlines() if isinstance(value, str) else value or ()
    texts = (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines if isinstance(line, str))
    return list(filter(None, texts))


def _modules(names: Any) -> list[str]:
    return list(filter(_MODULE.fullmatch, map(_dotted, _lines(names))))


def _dotted(path: str) -> str:
    return path.replace("/", ".").strip(".")
