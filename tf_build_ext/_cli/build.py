"""tf-build-ext build"""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

from .._build.execute import with_launcher
from .._build.session import Session
from .._config.flags import split_macro
from .._config.options import PARSERS, module_name, parse_spec
from .._config.spec import HEADER_SUFFIXES, LIBRARY_NAME, SUFFIXES, Spec
from .._model import BuildRequest
from .._package.install import install_library
from .._shared._remedies import join
from .._shipped._rebuild import REPEAT_VARIABLE
from .._toolchain.inputs import check_files
from .._toolchain.toolkits import LIBRARIES
from .._util import log
from .._util.binaries import is_binary
from .._util.errors import BuildError
from .._util.files import is_generated
from .options import add_python, add_source_options, require_one_tensorflow

# Flags from a g++ line that need no -X before them.
_COMPILER_FLAG = re.compile(r"-(O|W|f|m|-?std=|pthread$|shared$)")
_FOR_A_PROJECT = {"cuda", "cuda_archs", "python", "debug", "sanitize", "repeat"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Flags that start with -O, -W, -f, -m or -std= go to the host compiler."
    add = parser.add_argument
    add("sources", nargs="*", metavar="SOURCE", help=".cc, .cpp, .cxx, .c, .cu or .cu.cc")
    add("-o", dest="library", type=Path, metavar="LIBRARY", help="needed with sources")
    for flag, option, name, summary in [
        ("-I", "include_dirs", "DIR", "look for headers there"),
        ("-D", "macros", "NAME[=VALUE]", "define a macro"),
        ("-U", "undef_macros", "NAME", "leave a macro undefined"),
        ("-L", "library_dirs", "DIR", "look for libraries there, at run time too"),
        ("-l", "libraries", "NAME", "link a library, CUDA's too"),
        ("-X", "extra_compile_args", "FLAG", "pass a flag to the host compiler, as in -X-H"),
        (
            "--nvcc-arg",
            "extra_nvcc_args",
            "FLAG",
            "pass a flag to nvcc, as in --nvcc-arg=-lineinfo",
        ),
    ]:
        add(flag, dest=option, action="append", default=[], metavar=name, help=summary)
    add("--cuda", choices=["auto", "required", "off"])
    add_source_options(parser)
    add("--rdc", action="store_true", help="relocatable device code")
    add_python(parser)
    add("-g", dest="debug", action="store_true", help="build for a debugger")
    add(
        "--sanitize", action="store_true", help="build with AddressSanitizer, and say how to run it"
    )
    add("--dry-run", action="store_true", help="print the commands, and run none")
    # An import gives the build to repeat. A setup.py passes it on to the commands that it starts.
    add("--repeat", default=os.environ.get(REPEAT_VARIABLE), help=argparse.SUPPRESS)


def split_arguments(words: list[str]) -> tuple[list[str], list[str]]:
    """Return the words for argparse, and the compiler's flags, which it could not read."""
    own: list[str] = []
    compiler_flags: list[str] = []
    rest = iter(words)
    for word in rest:
        if word in ("-X", "--nvcc-arg"):
            own.append(f"{word}={next(rest, '')}")
        else:
            (compiler_flags if _COMPILER_FLAG.match(word) else own).append(word)
    return own, compiler_flags


def run(arguments: argparse.Namespace, session: Session) -> None:
    if arguments.sanitize:
        session.override(sanitize=True)
    (_build_library if arguments.sources else _build_project)(arguments, session)
    if arguments.sanitize and not arguments.dry_run:
        log.info("to run it under AddressSanitizer, start Python like this:")
        print(session.sanitizer_prefix, join([session.tensorflows[0].interpreter.executable]))


def _build_project(arguments: argparse.Namespace, session: Session) -> None:
    given = {key for key, value in vars(arguments).items() if value} - _FOR_A_PROJECT
    if given:
        raise BuildError(
            "Without sources, build takes only --cuda, --cuda-arch, --python, -g and --sanitize.",
            "Put other options in the project's pyproject.toml or setup.py, or name the sources.",
        )
    # Imported lazily to keep a build from sources fast.
    from .project import build_project, rebuild_project  # noqa: PLC0415

    if arguments.repeat:
        rebuild_project(arguments.repeat)
        return
    config = {
        "cuda": arguments.cuda,
        "cuda-archs": ",".join(arguments.cuda_archs or ()),
        "python": arguments.python,
        "debug": "1" if arguments.debug else None,
        "sanitize": "1" if arguments.sanitize else None,
    }
    build_project({"keep-going": "1"} | {key: value for key, value in config.items() if value})


def _build_library(arguments: argparse.Namespace, session: Session) -> None:
    if arguments.library is None:
        raise BuildError("The library has no name.", "Give it with -o, as in -o op.so.")
    spec, output = _spec(arguments), arguments.library
    _check_output(output)
    require_one_tensorflow(session)
    session.override(debug=arguments.debug or session.settings.debug, precompile_afterwards=True)
    request = BuildRequest(spec, output.absolute().parent, has_loader=False)
    if arguments.dry_run:
        print(*map(join, _dry_run_commands(request, output, session)), sep="\n")
        return
    with session.build([request]) as built:
        install_library(output, built[request], in_place=True)
    log.info(f"wrote {output}")


def _check_output(path: Path) -> None:
    """Only a library is replaced, or an empty file such as mktemp makes."""
    if not path.is_file():
        is_free = not path.exists()
    elif LIBRARY_NAME.search(path.name) or is_generated(path):
        is_free = path.stat().st_size == 0 or is_binary(path)
    else:
        is_free = path.stat().st_size == 0
    if not is_free or path.name.lower().endswith((*SUFFIXES, *HEADER_SUFFIXES)):
        raise BuildError(
            f"The library would replace {path}, which is not a shared library.",
            "Give -o another name, such as my_op.so.",
        )


def _dry_run_commands(request: BuildRequest, output: Path, session: Session) -> list[Sequence[str]]:
    check_files(request.spec, session.settings.root)
    plan = session.plan_for_script(request, session.settings.root)
    last = [word.replace(str(plan.link.output), str(output)) for word in plan.link.command]
    return [*(with_launcher(step, session.settings) for step in plan.objects), last]


def _spec(arguments: argparse.Namespace) -> Spec:
    options = {key: value for key, value in vars(arguments).items() if key in PARSERS}
    of_cuda = [name for name in arguments.libraries if name in (*LIBRARIES, "cudart")]
    flags = [flag for flag in arguments.compiler_flags if flag != "-shared"]
    objects = [path for path in arguments.sources if path.endswith((".o", ".a"))]
    options |= {
        "define_macros": list(map(split_macro, arguments.macros)),
        "libraries": [name for name in arguments.libraries if name not in of_cuda],
        "cuda_libraries": [*arguments.cuda_libraries, *of_cuda],
        "extra_objects": objects,
        "extra_compile_args": [
            *(flag for flag in flags if not flag.startswith("-Wl,")),
            *arguments.extra_compile_args,
        ],
        "extra_link_args": [flag for flag in flags if flag.startswith("-Wl,")],
        "runtime_library_dirs": [
            os.path.abspath(path) for path in arguments.library_dirs if os.name != "nt"
        ],
    }
    name = module_name(arguments.library.name)
    return parse_spec(name, [path for path in arguments.sources if path not in objects], options)
