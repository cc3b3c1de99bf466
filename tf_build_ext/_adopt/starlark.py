"""Evaluate BUILD files, and write their rules as JSON. This runs as a script, in the copy.

Starlark is a dialect of Python, so Python runs them, and with them the repository's own macros.
"""

import builtins
import functools
import json
import posixpath
import re
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_AS_IN_PYTHON = re.compile(
    r"all|any|bool|dict|enumerate|getattr|hasattr|int|len|list|max|min|range|repr|reversed|sorted"
    r"|str|tuple|zip"
)
_ELSEWHERE = re.compile(r"windows|android|ios|mac|darwin|osx|rocm|sycl|mobile|mkl|tpu|debug|dbg")


class Unknown(list[Any]):
    """A name from Bazel or from another repository: a rule, a function or a constant."""

    def __init__(self, name: str, evaluator: "Evaluator") -> None:
        self._name, self._evaluator = name, evaluator

    def __call__(self, *arguments: Any, **attributes: Any) -> Any:
        if isinstance(attributes.get("name"), str):
            rule = {**attributes, "kind": self._name, "package": self._evaluator.package}
            self._evaluator.rules.append(rule)
        elif self._name.startswith("if_"):
            is_true = bool(_ELSEWHERE.search(self._name)) == bool(re.search("_not?_", self._name))
            branches: list[Any] = [*arguments, *attributes.values(), [], []]
            return branches[0] if is_true else branches[1]
        elif self._name in ("clean_dep", "Label", "depset"):
            return arguments[0] if arguments else []
        return self

    def __getattr__(self, name: str) -> "Unknown":
        return Unknown(name, self._evaluator)

    def __radd__(self, other: Any) -> Any:
        return other


def select(choices: dict[str, Any], **_: object) -> Any:
    """Choose as for Linux with CUDA."""

    def rank(condition: str) -> int:
        name = str(condition).rpartition(":")[2]
        if _ELSEWHERE.search(name) or re.search("(no|without|disable)_?(cuda|gpu)|cpu", name):
            return 3
        preferred = ("cuda|nvcc|gpu", "linux", "^default$")
        return next((n for n, pattern in enumerate(preferred) if re.search(pattern, name)), 3)

    return choices[min(choices, key=rank)]


class Evaluator(dict[str, Any]):
    """As a dict, it is the builtins of the files that it runs, so that every name is defined."""

    def __init__(self, workspace: Path) -> None:
        self.workspace, self.package = workspace, ""
        self.rules: list[dict[str, Any]] = []
        self._modules: dict[Path, dict[str, Any]] = {}
        native = Unknown("native", self)
        vars(native).update(glob=self._glob, package_name=lambda: self.package)
        self.update(glob=self._glob, select=select, native=native, struct=types.SimpleNamespace)

    def __missing__(self, name: str) -> Any:
        return getattr(builtins, name) if _AS_IN_PYTHON.fullmatch(name) else Unknown(name, self)

    def evaluate(self, path: Path) -> dict[str, Any]:
        names: dict[str, Any] = {"__builtins__": self}
        names["load"] = functools.partial(self._load, names, path.parent)
        exec(compile(path.read_bytes(), str(path), "exec"), names)
        return names

    def _load(
        self, names: dict[str, Any], folder: Path, label: str, /, *same: str, **renamed: str
    ) -> None:
        base = self.workspace if "//" in label else folder
        path = base / label.rpartition("//")[2].replace(":", "/").lstrip("/")
        is_own = not re.match(r"@+\w", label) and path.is_file()
        if is_own and path not in self._modules:
            self._modules[path] = self.evaluate(path)
        for name, original in {**dict(zip(same, same, strict=True)), **renamed}.items():
            names[name] = (self._modules[path] if is_own else {}).get(
                original, Unknown(original, self)
            )

    def _glob(
        self, include: Sequence[str] = (), exclude: Sequence[str] = (), **_: object
    ) -> list[str]:
        folder = self.workspace / self.package

        def matches(patterns: Sequence[str]) -> set[Path]:
            return {
                path
                for pattern in patterns
                for path in folder.glob(re.sub(r"\*\*$", "**/*", pattern))
            }

        def is_in_package(path: Path) -> bool:
            below = (parent for parent in path.parents if folder in parent.parents)
            return path.is_file() and not any(
                parent.joinpath(name).is_file()
                for parent in below
                for name in ("BUILD", "BUILD.bazel")
            )

        return sorted(
            path.relative_to(folder).as_posix()
            for path in matches(include) - matches(exclude)
            if is_in_package(path)
        )


def main(result: str, *files: str) -> None:
    evaluator, errors = Evaluator(Path()), []
    for file in files:
        evaluator.package = posixpath.dirname(file)
        try:
            evaluator.evaluate(Path(file))
        except Exception as error:  # The rules before it are kept.
            errors.append(f"{file}: {type(error).__name__}: {error}")
    Path(result).write_text(json.dumps([evaluator.rules, errors], default=repr))


if __name__ == "__main__":
    main(*sys.argv[1:])
