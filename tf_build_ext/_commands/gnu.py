"""Command lines that compile with g++ and clang++."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.settings import Settings
from .._config.spec import Source
from .._model import Target
from .._util.step import Step
from .common import given_flags, source_step
from .link_macho import target_flags
from .preprocessor import include_flags, macro_flags, prefix_map_flags

# Old code has many harmless warnings. Those that are on by default, such as a missing return, stay.
OLD_CODE_WARNINGS = ("-Wno-unused-result", "-Wno-deprecated-declarations", "-Wno-write-strings")


def compile_steps(
    sources: Sequence[Source], target: Target, settings: Settings, folder: Path
) -> Iterator[Step]:
    for source in sources:
        compiler = target.host.cxx if source.language == "c++" else target.host.cc
        # -x is given only where it is needed, because distcc does not distribute such a command.
        is_implied = source.path.endswith((".cc", ".cpp", ".cxx")) or compiler != target.host.cxx
        operands = [*([] if is_implied else ["-x", source.language]), "-c", as_operand(source.path)]
        parts = (compiler, _flags(source, target, settings, folder), operands)
        yield source_step(source, parts, target, settings.root, folder)


def _flags(source: Source, target: Target, settings: Settings, folder: Path) -> tuple[str, ...]:
    is_cxx = source.language == "c++"
    toolkit_dirs = target.cuda.toolkit.include_dirs if target.cuda else ()
    return (
        *([f"-std={target.tensorflow.standard}"] if is_cxx else []),
        *(["-stdlib=libc++"] if is_cxx and target.uses_libcxx else []),
        *(["-O0", "-g"] if settings.debug else ["-O2"]),
        *("-fPIC", "-pthread"),
        *(OLD_CODE_WARNINGS if target.spec.compat else ["-Wall"]),
        "-fopenmp-simd",  # `#pragma omp simd` then works, with no OpenMP runtime
        *vector_flags(target, is_gcc=target.host.family == "gcc"),
        *target_flags(target, settings),
        *(no_unique_symbols(target) if is_cxx else []),
        *(["-fvisibility=hidden"] if target.spec.pybind11 else []),
        *macro_flags(target, settings),
        *include_flags(target),
        *(f"-isystem{path}" for path in toolkit_dirs),
        *prefix_map_flags(target, settings, folder),
        *given_flags(source, target, settings),
    )


def vector_flags(target: Target, is_gcc: bool) -> list[str]:
    """These let g++ vectorize `sqrt` and `?:`, and change no result. Old code may read errno."""
    if not target.may_use_op_header:
        return []
    # By default g++ gives up on a loop with more than ten pairs of tensors that may overlap.
    checks = ["--param=vect-max-version-for-alias-checks=128"] if is_gcc else []
    return ["-fno-math-errno", "-fno-trapping-math", *checks]


def no_unique_symbols(target: Target) -> list[str]:
    """Without the symbol pass, g++'s "unique" statics would be shared by name among all ops."""
    is_needed = target.is_for_script and target.tensorflow.system == "linux"
    return ["-fno-gnu-unique"] if is_needed and target.host.family == "gcc" else []


def as_operand(path: str) -> str:
    """Keep a file's name from being read as an option or a response file."""
    return os.path.join(os.curdir, path) if path.startswith(("-", "@")) else path


def marker_command(target: Target, settings: Settings) -> tuple[str, ...]:
    return (*target.host.cxx, "-fPIC", *target_flags(target, settings), "-x", "c", "-c")
