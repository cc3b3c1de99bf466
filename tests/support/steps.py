"""Compile and link in the test's own process, with no load check. It takes a tenth of a second."""

import functools
import shutil
import sys
from pathlib import Path

from tf_build_ext._build.execute import Executor
from tf_build_ext._build.session import Session
from tf_build_ext._commands.plan import plan_library
from tf_build_ext._config.options import parse_spec
from tf_build_ext._model import BuildRequest

from .shell import environment


def _session(root, env):
    return Session(root, environ=environment({"TF_BUILD_EXT_PYTHON": sys.executable, **env}))


@functools.cache
def _usual_toolchain():
    session = _session(Path.cwd(), {})
    return session.tensorflows, session.host


def find_target(root, sources, options=(), env=None):
    """Return the target of the extension demo._ops, and its session."""
    session = _session(root, env or {})
    if not env:  # Finding them takes a third of the time of a small build.
        session.tensorflows, session.host = _usual_toolchain()
    (target,) = session.targets(BuildRequest(parse_spec("demo._ops", sources, dict(options)), root))
    return target, session


def link_library(root, sources, options=(), env=None, force=False, folder="work"):
    """Leave the library in root/linked.so, and return the outputs that had to be made."""
    target, session = find_target(root, sources, options, env)
    session.override(force=force)
    plan = plan_library(target, session.settings, root / folder)
    executor = Executor(root / folder, session.settings, session.cache)
    executor.run([(target, plan.steps)])
    shutil.copy(plan.link.output, root / "linked.so")
    return executor.runner.made
