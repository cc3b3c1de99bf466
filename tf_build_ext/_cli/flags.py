"""tf-build-ext flags"""

import argparse
import logging
from pathlib import Path

from .._build.session import Session
from .._commands.plan import driver_link_flags
from .._config.options import parse_spec
from .._model import BuildRequest, CompileStep
from .._shared._remedies import join
from .options import add_python, add_source_options, require_one_tensorflow

LOG_LEVEL = logging.WARNING


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "By default it prints the flags of both --cflags and --libs."
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--cflags", action="store_true", help="to compile C++")
    which.add_argument("--nvccflags", action="store_true", help="to compile CUDA")
    which.add_argument("--libs", action="store_true", help="to link; put them after the objects")
    parser.add_argument("--cuda", action="store_true", help="for a library with CUDA sources")
    add_source_options(parser)
    add_python(parser)


def run(arguments: argparse.Namespace, session: Session) -> None:
    cuda = arguments.cuda or arguments.nvccflags or arguments.cuda_libraries
    options = {
        "cuda": "required" if cuda else "off",
        # The usual value has quotes, which make and a shell's $(...) would treat differently.
        "define_macros": [("TF_VERSION_SUFFIX", "")],
        **{key: getattr(arguments, key) for key in ("compat", "cuda_archs", "cuda_libraries")},
    }
    require_one_tensorflow(session)
    # A Makefile adds these variables, and any launcher, itself.
    session.override(cppflags=(), cxxflags=(), cudaflags=(), ldflags=(), launcher=())
    spec = parse_spec("op", ["op.cc", "op.cu"], options)
    plan = session.plan_for_script(BuildRequest(spec, Path.cwd(), has_loader=False), "flags")
    flags = {
        step.source.language: step.flags for step in plan.objects if isinstance(step, CompileStep)
    }
    words: list[str] = []
    if not arguments.libs:
        words += flags["cuda" if arguments.nvccflags else "c++"]
    if not (arguments.cflags or arguments.nvccflags):
        words += driver_link_flags(plan.target, session.settings)
    print(join(words))
