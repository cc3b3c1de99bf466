"""Compile a project's own files through rewrite.py, with no cache of what it changes."""

import ast
import functools
import importlib
import os
import sys
import sysconfig
from contextvars import ContextVar
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .rewrite import rewritten

# This is set by --python2, and while a Python 2 file imports: Python 2 ran what it imports too.
assuming_python_2 = ContextVar("assuming_python_2", default=False)
_PROJECT = os.getcwd()


@functools.cache
def is_own(file: str, module_name: str) -> bool:
    path, top = os.path.abspath(file), module_name.partition(".")[0]
    is_generated = all(
        Path(path).with_name(name).is_file() for name in ("_loader.py", "manifest.json")
    )
    if is_generated or top in ("tensorflow", "tf_build_ext"):
        return False
    if f"-packages{os.sep}" not in path and not path.startswith(sysconfig.get_path("stdlib")):
        return True
    # After `pip install .` the project's own package is among the installed ones.
    return any(
        os.path.isfile(os.path.join(_PROJECT, src, top, "__init__.py")) for src in ("", "src")
    )


def _tree(path: str, module_name: str) -> ast.Module | None:
    if not is_own(path, module_name):
        return None
    return rewritten(Path(path).read_bytes(), path, assuming_python_2.get())


def convert_on_import() -> None:
    get_code = SourceFileLoader.get_code

    def convert(loader: SourceFileLoader, name: str) -> CodeType | None:
        if tree := _tree(loader.path, loader.name):
            return compile(tree, loader.path, "exec", dont_inherit=True)
        return get_code(loader, name)

    SourceFileLoader.get_code = convert  # type: ignore[assignment]


@functools.cache
def convert_in_pytest() -> None:
    """pytest reads test modules itself, to rewrite their assertions."""
    rewrite = importlib.import_module("_pytest.assertion.rewrite")
    exec_module = rewrite.AssertionRewritingHook.exec_module

    def convert(hook: Any, module: Any) -> None:
        path = module.__spec__.origin
        if tree := _tree(path, module.__name__):
            rewrite.rewrite_asserts(tree, Path(path).read_bytes(), path, hook.config)
            exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
        else:
            exec_module(hook, module)

    rewrite.AssertionRewritingHook.exec_module = convert


def run_script(path: str) -> None:
    """runpy would compile the file itself."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = path
    source = _tree(path, "__main__") or Path(path).read_bytes()
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))
