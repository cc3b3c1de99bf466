"""Choose the Python whose TensorFlow the build uses."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement

from .._config.requirements import TensorFlowRequirements
from .._config.settings import Settings
from .._model import Interpreter, TensorFlow
from .._shared._manifest import series
from .._shared._remedies import pip_install_command
from .._util import log
from .._util.errors import BuildError
from . import probes
from .installers import find_installation, is_temporary
from .locks import Locked
from .tensorflow import describe_tensorflow


class NoTensorFlow(BuildError):
    """No environment that the build can see has a TensorFlow that the project accepts."""


def choose_tensorflows(
    settings: Settings, requirements: TensorFlowRequirements, cache: Path
) -> list[TensorFlow]:
    """Return the TensorFlows that the user names, or else the first that the project accepts."""
    if not settings.pythons:
        return [_search(settings, requirements, cache)]
    chosen: dict[tuple[str, str | None], TensorFlow] = {}
    for name in settings.pythons:
        found = _announce(_named(name, settings, cache), f"{settings.pythons_from} names it")
        # PyPI's and conda-forge's builds of one version differ in absl, so each gets a library.
        if chosen.setdefault((series(found.version), found.absl), found) is not found:
            raise BuildError(
                f"{settings.pythons_from} names TensorFlow {series(found.version)} twice.",
                f"Leave out {name}: one library works with every patch of a version that has the "
                "same absl, in tensorflow and tensorflow-cpu alike.",
            )
    return list(chosen.values())


def locked_tensorflow(settings: Settings, requirements: TensorFlowRequirements) -> Locked | None:
    """Return the TensorFlow that the installer has resolved, if the build is to follow that."""
    locked = None if settings.pythons else find_installation(settings.environ).locked
    return None if locked is None or requirements.violated_by(locked.oldest) else locked


def _search(settings: Settings, requirements: TensorFlowRequirements, cache: Path) -> TensorFlow:
    locked = locked_tensorflow(settings, requirements)
    skipped, not_locked = [], []
    for role, executable, environ in _candidates(settings):
        interpreter = locate(executable, environ)
        if interpreter.tensorflow_dir is None:
            skipped.append(f"{role} ({interpreter.prefix}) has no TensorFlow")
            continue
        if locked and _may_be_changing(interpreter.tensorflow_dir, locked, settings):
            skipped.append(f"{role} does not have all of {locked.version} yet")
            continue
        tensorflow = describe_tensorflow(interpreter, cache)
        if violated := requirements.violated_by(tensorflow.version):
            skipped.append(f"{role} has {tensorflow.version}, which does not meet {violated}")
        elif locked and not locked.admits(tensorflow.version):
            skipped.append(f"{role} has {tensorflow.version}, and {locked.origin} {locked.version}")
            not_locked.append(tensorflow)
        else:
            return _announce(tensorflow, "; ".join([f"it is in {role}", *skipped]))
    if not_locked:  # A project with another build backend cannot ask for the locked version.
        return _announce(not_locked[0], "; ".join(skipped))
    raise NoTensorFlow(
        f"There is no TensorFlow to build against: {'; '.join(skipped)}.",
        f"Install one first ({_first_install_command(settings, requirements)}), or set "
        "TF_BUILD_EXT_PYTHON to the python of the environment that has it.",
    )


def _may_be_changing(folder: Path, locked: Locked, settings: Settings) -> bool:
    """Tell whether the installer may remove or still be writing this TensorFlow's files."""
    if is_temporary(folder) or not find_installation(settings.environ).is_concurrent:
        return False
    return not locked.is_installed_in(folder.parent)


def _first_install_command(settings: Settings, requirements: TensorFlowRequirements) -> str:
    _, executable, environ = next(_candidates(settings))
    wanted = Requirement(requirements.request())
    return install_command_for(locate(executable, environ), f"{wanted.name} {wanted.specifier}")


def install_command_for(interpreter: Interpreter, *arguments: str) -> str:
    """Return a command that installs packages beside an interpreter's TensorFlow."""
    if is_temporary(interpreter.tensorflow_dir or interpreter.prefix):
        target = find_installation(interpreter.environ).target
        python = _python_at(target) if target else None
        python = python or (None if is_temporary(sys.prefix) else sys.executable)
        if python is None:
            return f"add {arguments[-1]!r} to build-system.requires"
        interpreter = locate(python, _without_isolation(interpreter.environ))
    return pip_install_command(
        *arguments, python=interpreter.executable, search_path=interpreter.search_path
    )


def report_unknown_target(
    name: str, tensorflow: TensorFlow, settings: Settings, requirements: TensorFlowRequirements
) -> None:
    """Say so if an op that fits one TensorFlow is built for one that the user may not have."""
    folder = tensorflow.interpreter.tensorflow_dir
    locked = locked_tensorflow(settings, requirements)
    if locked and not locked.admits(tensorflow.version):
        why = f"{locked.origin} has {locked.version}"
    elif folder and is_temporary(folder) and not (locked or settings.publish):
        why = "that is what the installer fetched, since none was found in a target environment"
    else:
        return
    log.notice(
        f"{name} will load in TensorFlow {series(tensorflow.version)} only: {why}. To build for "
        "another, set TF_BUILD_EXT_PYTHON to the python of an environment that has it."
    )


def locate(executable: str, environ: Mapping[str, str]) -> Interpreter:
    answer = probes.Probe(executable, environ, "locate").ask()
    if "tag" not in answer.values:
        raise BuildError(
            f"{executable} is not a working Python: {answer.result.describe()}",
            "Set TF_BUILD_EXT_PYTHON to one that has TensorFlow.",
        )
    found = answer.values  # the probe names them after the fields
    found["search_path"] = tuple(found["search_path"])
    found["tensorflow_dir"] = Path(found["tensorflow_dir"]) if found["tensorflow_dir"] else None
    return Interpreter(executable, environ, **found)


def _named(name: str, settings: Settings, cache: Path) -> TensorFlow:
    path = os.path.expanduser(name)
    executable = _python_at(Path(path)) or shutil.which(path, path=settings.path)
    if executable is None:
        raise BuildError(
            f"{settings.pythons_from} names {name}, which is not a program.",
            "Give the absolute path of a python: installers run builds in another folder.",
        )
    # The path is not resolved, because a virtual environment's python is a link to the base one.
    interpreter = locate(os.path.abspath(executable), _without_isolation(settings.environ))
    if interpreter.tensorflow_dir is None:
        raise BuildError(
            f"{settings.pythons_from} names {name}, which has no TensorFlow.",
            "Install it there, or name the python of the environment that has it.",
        )
    return describe_tensorflow(interpreter, cache)


def _candidates(settings: Settings) -> Iterator[tuple[str, str, Mapping[str, str]]]:
    outside = _without_isolation(settings.environ)
    if is_temporary(sys.prefix):
        target = find_installation(settings.environ).target
        # Only the innermost activated environment is tried. uv overwrites VIRTUAL_ENV, and a conda
        # environment that is also active need not be the one being installed into.
        activated = next(iter(settings.activated_prefixes), None)
        if target and (python := _python_at(target)):
            yield "the installer's environment", python, outside
        elif activated and not is_temporary(activated) and (python := _python_at(activated)):
            yield "the activated environment", python, outside
    else:
        yield "the environment being installed into", sys.executable, outside
        if outside == settings.environ:
            return
    yield "the build environment", sys.executable, settings.environ


def _without_isolation(environ: Mapping[str, str]) -> Mapping[str, str]:
    """Undo the isolation of pip and PDM, which hide an interpreter's packages by two variables."""
    if not is_temporary(environ.get("PYTHONPATH", "")):
        return environ
    return {k: v for k, v in environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")}


def _python_at(target: Path) -> str | None:
    """`target` is a python, or the prefix of an environment."""
    folders = os.pathsep.join(map(str, (target / "bin", target / "Scripts", target)))
    return shutil.which(str(target) if target.is_file() else "python", path=folders)


def _announce(tensorflow: TensorFlow, reason: str) -> TensorFlow:
    folder = tensorflow.interpreter.tensorflow_dir
    log.info(f"using TensorFlow {tensorflow.version} from {folder}: {reason}")
    return tensorflow
