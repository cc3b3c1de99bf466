"""Run Python that was written for TensorFlow 1."""

import os
import pkgutil
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from ._util.errors import BuildError
from ._v1.dialect import announcements, signs_of_python_2
from ._v1.imports import install
from ._v1.libraries import rebuild_declared
from ._v1.loading import assuming_python_2, convert_in_pytest, run_script
from ._v1.project import judge, project_folder

__all__: list[str] = []
_USAGE = """\
usage: python -m tf_build_ext.v1 [--python2 | --python3] SCRIPT [ARGUMENT ...]
       python -m tf_build_ext.v1 [--python2 | --python3] -m MODULE [ARGUMENT ...]

In the project's own modules, `tensorflow` means tensorflow.compat.v1, with v2 behaviour off.
Files that show themselves to be Python 2 are converted in memory. In a project that plainly is
Python 2, or with --python2, so is every file that Python 2 could have run. With --python3, the
project is not looked at."""


def _prepare(script: Path | None, option: str | None) -> None:
    try:
        rebuild_declared(project_folder(Path.cwd()))
    except (BuildError, ImportError) as error:
        raise SystemExit(f"error: {error}") from None
    if option:
        assuming_python_2.set(option == "--python2")
    else:
        _choose_python(script)
    install()


def _choose_python(script: Path | None) -> None:
    verdict = judge(project_folder(script.parent if script else Path.cwd()), script)
    if verdict and verdict.is_certain:
        assuming_python_2.set(True)
        announcements.append(
            f"the project is Python 2, as {verdict.witness} shows, so `/` rounds integers down in "
            "its other files too. If they are Python 3, run: "
            "python -m tf_build_ext.v1 --python3 ..."
        )
    elif verdict:
        signs_of_python_2.append(verdict.witness)


def _file_of(module: str) -> Path | None:
    """Return the file of a module in the current folder, without importing its package."""
    path = Path.cwd().joinpath(*module.split("."))
    return next(filter(Path.is_file, (Path(f"{path}.py"), path / "__main__.py")), None)


def _main(arguments: list[str]) -> None:
    option = None
    if arguments[:1] in (["--python2"], ["--python3"]):
        option, *arguments = arguments
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
    elif arguments[:1] == ["-m"] and arguments[1:]:
        _prepare(_file_of(arguments[1]), option)
        sys.argv = arguments[1:]
        if arguments[1] == "pytest" and find_spec("pytest"):
            convert_in_pytest()
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments and os.path.exists(arguments[0]):
        _prepare(Path(arguments[0]).resolve(), option)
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
