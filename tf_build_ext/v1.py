"""Run Python that was written for TensorFlow 1."""

import os
import pkgutil
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from ._util.errors import BuildError
from ._v1.imports import install
from ._v1.libraries import rebuild_declared
from ._v1.loading import assuming_python_2, convert_in_pytest, run_script

__all__: list[str] = []
_USAGE = """\
usage: python -m tf_build_ext.v1 [--python2] SCRIPT [ARGUMENT ...]
       python -m tf_build_ext.v1 [--python2] -m MODULE [ARGUMENT ...]

In the project's own modules, `tensorflow` means tensorflow.compat.v1, with v2 behaviour off.
Files that show themselves to be Python 2 are converted in memory. With --python2, so is every
file that Python 2 could have run."""


def _prepare() -> None:
    try:
        rebuild_declared(Path.cwd())
    except (BuildError, ImportError) as error:
        raise SystemExit(f"error: {error}") from None
    install()


def _main(arguments: list[str]) -> None:
    if arguments[:1] == ["--python2"]:
        assuming_python_2.set(True)
        arguments = arguments[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
    elif arguments[:1] == ["-m"] and arguments[1:]:
        _prepare()
        sys.argv = arguments[1:]
        if arguments[1] == "pytest" and find_spec("pytest"):
            convert_in_pytest()
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments and os.path.exists(arguments[0]):
        _prepare()
        sys.argv, sys.path[0] = arguments, os.path.dirname(os.path.realpath(arguments[0]))
        path = os.path.abspath(arguments[0])
        if pkgutil.get_importer(path) or path.endswith(".pyc"):  # a folder, an archive or bytecode
            runpy.run_path(path, run_name="__main__")
        else:
            run_script(path)
    else:
        is_file = arguments and not arguments[0].startswith("-")
        raise SystemExit(f"error: There is no script {arguments[0]}." if is_file else _USAGE)


if __name__ == "__main__":
    _main(sys.argv[1:])
