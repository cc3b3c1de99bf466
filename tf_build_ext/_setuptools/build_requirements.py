"""What a build needs from the installer, and what it must not need once it is published."""

import re
import sys
from pathlib import Path

from packaging.requirements import Requirement
from setuptools import Distribution

from .._build.session import Session
from .._config.pyproject import read_pyproject
from .._toolchain.cuda_wheels import cuda_requirements
from .._toolchain.interpreter import NoTensorFlow, locate, locked_tensorflow
from .._toolchain.target import with_settings
from .._util import log
from .project import open_session, project_of


def build_requirements(project: Distribution) -> list[str]:
    session = open_session(project)
    settings = session.settings
    specs = [with_settings(spec, settings) for spec in project_of(project).specs]
    if request := _tensorflow_request(session):
        requirements, interpreter = [request], locate(sys.executable, settings.environ)
        has_cuda = Requirement(request).name in ("tensorflow", "tf-nightly")
    else:
        requirements, interpreter = [], session.tensorflows[0].interpreter
        has_cuda = any(tensorflow.cuda_version for tensorflow in session.tensorflows)
    if has_cuda:
        requirements += cuda_requirements(specs, settings, interpreter)
    if any(spec.pybind11 for spec in specs):
        requirements.append("pybind11>=2.12")
    return requirements


def _tensorflow_request(session: Session) -> str | None:
    """Return a requirement on TensorFlow, unless the build has the right one already."""
    locked = locked_tensorflow(session.settings, session.requirements)
    try:
        version = session.tensorflows[0].version
        if locked is None or locked.admits(version):
            return None
    except NoTensorFlow:
        pass
    return f"{locked.distribution}=={locked.version}" if locked else session.requirements.request()


def warn_of_local_requirements(root: Path) -> None:
    for line in read_pyproject(root).get("build-system", {}).get("requires", ()):
        if re.search(r"@\s*(\w+\+)?file:", line):
            log.notice(
                f"warning: build-system.requires has {line!r}, so this project's sdist installs "
                "on no other machine. Name it by a git URL that its users can reach, as in "
                '"NAME @ git+https://HOST/PATH@COMMIT", or publish wheels only.'
            )
