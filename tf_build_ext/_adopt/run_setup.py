"""Run a setup.py, and write what it passes to setup() as JSON. This runs as a script, in the copy.

What it imports and this machine lacks is replaced by mocks, and its subprocesses go through bash.
"""

import ast
import builtins
import contextlib
import importlib
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import setuptools
from setuptools.command.build_ext import build_ext

_ABSENT = os.environ.get("ADOPT_ABSENT", "")
_MOCKED = ("tensorflow", "torch", "Cython")


def _cythonize(modules: Any, **_: object) -> list[Any]:
    """Cython also takes the patterns of files, and names each module after its path."""
    found = []
    for module in modules if isinstance(modules, list | tuple) else [modules]:
        paths = sorted(Path().glob(module)) if isinstance(module, str) else ()
        found += [setuptools.Extension(".".join(x.with_suffix("").parts), [str(x)]) for x in paths]
        found += [] if isinstance(module, str) else [module]
    return found


def _mock_imports(mocked: list[str]) -> None:
    real_import, tensorflow = (
        builtins.__import__,
        mock.MagicMock(__version__="2.15.0", __cxx11_abi_flag__=1),
    )
    folder = f"{_ABSENT}/tensorflow"
    tensorflow.__file__, tensorflow.__path__ = f"{folder}/__init__.py", [folder]
    tensorflow.compat.v1 = tensorflow.compat.v2 = tensorflow
    tensorflow.sysconfig.configure_mock(
        get_include=lambda: f"{folder}/include",
        get_lib=lambda: folder,
        get_compile_flags=lambda: [f"-I{folder}/include", "-D_GLIBCXX_USE_CXX11_ABI=1"],
        get_link_flags=lambda: [f"-L{folder}", "-ltensorflow_framework"],
        CXX11_ABI_FLAG=1,
    )

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top, importer = name.partition(".")[0], (globals or {}).get("__file__") or ""
        is_own = os.path.abspath(importer).startswith(os.environ["ADOPT_COPY"])
        if not is_own or level:
            return real_import(name, globals, locals, fromlist, level)
        if top not in _MOCKED:
            with contextlib.suppress(ImportError):
                return real_import(name, globals, locals, fromlist, level)
        mocked.append(top)
        other = mock.MagicMock(get_include=lambda: _ABSENT, cythonize=_cythonize)
        other.Extension, other.build_ext = setuptools.Extension, build_ext
        return tensorflow if top == "tensorflow" else other

    builtins.__import__ = import_


def _record_subprocesses() -> None:
    real_init = subprocess.Popen.__init__

    def init(self: Any, args: Any, *more: Any, shell: bool = False, **options: Any) -> None:
        words = [args] if isinstance(args, str | os.PathLike) else list(args)
        script = words[:1] if shell else ['_adopt_run "$@"', "bash", *words]
        options |= {"executable": None, "env": {**(options.get("env") or {}), **os.environ}}
        real_init(self, ["bash", "-c", *map(str, script)], *more, **options)

    mock.patch.object(subprocess.Popen, "__init__", init).start()
    mock.patch.object(os, "system", lambda command: subprocess.call(command, shell=True)).start()


def _pretend_that_all_is_there(source: str) -> None:
    """A setup.py may insist on TensorFlow's sources, or on a library that another step builds."""
    for function in (os.path.exists, os.path.isdir, os.path.isfile):

        def check(path: Any, real: Any = function) -> bool:
            return str(path).startswith(_ABSENT) or str(path).endswith(".so") or bool(real(path))

        mock.patch.object(os.path, function.__name__, check).start()
    for variable in re.findall(r"\bTENSORFLOW\w*_(?:PATH|DIR|ROOT|HOME)\b", source):
        os.environ[variable] = f"{_ABSENT}/tensorflow"


def _run_own_commands(arguments: dict[str, Any], failures: list[str]) -> None:
    """Such a command may change the extensions, or call make or the compilers itself."""

    def build_extension(command: Any, extension: Any) -> None:
        extension.include_dirs = [*extension.include_dirs, *command.include_dirs]

    base = importlib.import_module("distutils.command.build_ext").build_ext
    mock.patch.object(base, "build_extension", build_extension).start()
    for name in [name for name in arguments.get("cmdclass") or () if name.startswith("build")]:
        try:
            # Without `force`, it would ask for the date of a library that only seems to exist.
            forced = {"script_name": "setup.py", "options": {"build": {"force": True}}}
            setuptools.Distribution({**arguments, **forced}).run_command(name)
        except (Exception, SystemExit) as error:
            failures.append(f"its command {name} stopped: {str(error).strip()[-200:]}")


def main(result: str) -> None:
    parse = runpy.run_path(str(Path(__file__).with_name("python_source.py")))["parse_leniently"]
    tree, core = parse(Path("setup.py")), importlib.import_module("distutils.core")
    found: dict[str, Any] = {"mocked": [], "failures": [], "arguments": None}

    def setup(**arguments: Any) -> None:
        commands = list(arguments.get("cmdclass") or ())
        _run_own_commands(arguments, found["failures"])
        listed = arguments.get("ext_modules") or ()
        keys = vars(core.Extension("any", []))  # without what a subclass adds
        valid = (ext for ext in listed if isinstance(ext, core.Extension))
        extensions = [{key: getattr(ext, key, None) for key in keys} for ext in valid]
        found["arguments"] = {**arguments, "ext_modules": extensions, "cmdclass": commands}

    def execfile(path: str, namespace: dict[str, Any] | None = None) -> None:
        exec(compile(parse(Path(path)), path, "exec"), names if namespace is None else namespace)

    # Without Cython, setuptools would rename each .pyx source to .c.
    mock.patch.object(setuptools.extension, "_have_cython", return_value=True, create=True).start()
    for module in (setuptools, core):
        mock.patch.object(module, "setup", setup).start()
    _mock_imports(found["mocked"])
    _record_subprocesses()
    _pretend_that_all_is_there(ast.unparse(tree))
    sys.argv, sys.path[:0] = ["setup.py", "build"], [os.getcwd()]
    names: dict[str, Any] = {"__name__": "__main__", "__file__": os.path.abspath("setup.py")}
    names |= {"basestring": str, "unicode": str, "execfile": execfile}
    try:
        exec(compile(tree, "setup.py", "exec"), names)
    finally:
        Path(result).write_text(json.dumps(found, default=_as_json, skipkeys=True))


def _as_json(value: Any) -> object:
    if isinstance(value, set):
        return sorted(value)
    return os.fspath(value) if isinstance(value, Path) else None


if __name__ == "__main__":
    main(sys.argv[1])
