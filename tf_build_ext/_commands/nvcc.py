"""Command lines for nvcc.

nvcc splits its options at commas, and passes them and its own location to a shell unquoted. So
unsafe flags are escaped and sent through -Xcompiler, unsafe paths are symlinked from the build
folder, and an unsafe source is compiled through a one-line file that includes it.
"""

import dataclasses
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._config.flags import parse, raise_standard
from .._config.settings import Settings
from .._config.spec import Source, Spec
from .._model import HEADERS, Cuda, Target
from .._util.files import digest
from .._util.process import is_shell_safe
from .._util.step import GIGABYTE, Step
from .common import object_path, source_step
from .gnu import OLD_CODE_WARNINGS, as_operand, no_unique_symbols, vector_flags
from .preprocessor import include_flags, macro_flags, prefix_map_flags

# These are nvcc's numbers for unused variables, deprecations and discarded results.
_OLD_CODE_DIAGNOSTICS = "--diag-suppress=177,550,1215,1444,2809,2810"


def compile_step(source: Source, target: Target, settings: Settings, folder: Path) -> Step:
    assert target.cuda is not None
    links: dict[Path, Path] = {}
    files: dict[Path, str] = {}
    operand = as_operand(source.path)
    # nvcc also passes the source's resolved path to a shell.
    real = target.real_paths.get(source.path, settings.root / source.path)
    if not (is_shell_safe(real) and is_shell_safe(operand)):
        path = settings.root / source.path
        wrapper = folder / "sources" / f"{digest(path)}.cu"
        files[wrapper] = f"#include <{path}>\n" if '"' in str(path) else f'#include "{path}"\n'
        operand = str(wrapper)
    macros = macro_flags(target, settings)
    is_clang = target.host.family == "clang" or "clang" in target.cuda.host_compiler.name
    if is_clang:
        header = _safe_path(target.relocated(HEADERS), "nvcc_with_clang.h", folder, links)
        forced = ["-include", str(header)]
        # nvcc hands Eigen's code to clang as if it were the user's, so clang would warn about it.
        # nvcc itself still warns about the user's code.
        forced += for_host(["-Wno-deprecated-declarations"])
    else:
        forced = [*for_host(no_unique_symbols(target))]
    nvcc, *driver = _driver(target.cuda, folder, links)
    own = () if source.is_dual else source.args
    flags = (
        *driver,
        f"-std={target.tensorflow.standard}",
        *(["-g", "-G"] if settings.debug else ["-O2"]),
        "--expt-relaxed-constexpr",
        *(["-rdc=true"] if target.spec.rdc else []),
        *filter(is_shell_safe, macros),
        *for_host(flag for flag in macros if not is_shell_safe(flag)),
        *(["--extended-lambda"] if target.may_use_op_header else []),
        *for_host(["-fopenmp-simd", *vector_flags(target, is_gcc=not is_clang)]),
        *for_host([*include_flags(target), *prefix_map_flags(target, settings, folder)]),
        *for_host(raise_standard(target.tensorflow.standard, settings.cppflags)),
        *forced,
        *(_host_flags(source, target, settings, folder, links) if source.is_dual else []),
        *([_OLD_CODE_DIAGNOSTICS, *for_host(OLD_CODE_WARNINGS)] if target.spec.compat else []),
        *raise_standard(
            target.tensorflow.standard,
            [*settings.cudaflags, *target.spec.extra_nvcc_args, *own],
        ),
        *("-x", "cu"),
    )
    parts = ([nvcc], flags, ["-c", operand])
    step = source_step(source, parts, target, settings.root, folder, target.cuda.fingerprint)
    return dataclasses.replace(
        step,
        description=f"{step.description} with nvcc",
        memory=2 * GIGABYTE,  # gpu_kernel_helper.h takes 1.8 GB
        files=files,
        links=links,
    )


def _host_flags(
    source: Source, target: Target, settings: Settings, folder: Path, links: dict[Path, Path]
) -> list[str]:
    """A dual source has to mean the same to both compilers. nvcc's own output causes warnings."""
    given = [*settings.cxxflags, *target.spec.extra_compile_args, *source.args]
    standards = [word for word in given if re.match(r"--?std=\w+\+\+", word)]
    raised = raise_standard(target.tensorflow.standard, standards[-1:])
    words = [word.replace("gnu++", "c++") for word in raised]
    for flag in parse(given):
        if flag.option == "-include":  # The host compiler runs twice, and would include it twice.
            safe = is_shell_safe(flag.value)
            name = flag.value if safe else _safe_path(settings.root / flag.value, "", folder, links)
            words += ["-include", str(name)]
        # With LTO, the labels of two sources' device code would clash.
        elif not re.match(r"--?std=|-W(?![pa],)|-pedantic|-flto", flag.text):
            words += for_host(flag.words)
    return words


def device_link_step(objects: Sequence[Path], target: Target, folder: Path) -> Step:
    """Plan the link of relocatable device code, including that in prebuilt objects and archives."""
    assert target.cuda is not None
    links: dict[Path, Path] = {}
    prebuilt = [
        item.path for item in target.link_inputs if item.path and item.path.suffix in (".a", ".o")
    ]
    command = (
        *_driver(target.cuda, folder, links),
        "-dlink",
        *map(str, objects),
        *(str(_safe_path(path.parent, path.name, folder, links)) for path in prebuilt),
        # The nvcc.profile in NVIDIA's wheels names a lib64 that they do not have.
        f"-L{_safe_path(target.cuda.runtime[0].parent, '', folder, links)}",
    )
    output = object_path(folder, "device_link", command, target, target.cuda.fingerprint)
    return Step(
        f"linking the device code of {target.spec.name}",
        (*command, "-o", str(output)),
        output,
        inputs=(*objects, *prebuilt),
        links=links,
    )


def user_flags(spec: Spec, settings: Settings) -> list[str]:
    """Return the flags that the user gives to each run of nvcc."""
    return [*for_host(settings.cppflags), *settings.cudaflags, *spec.extra_nvcc_args]


def trial_step(cuda: Cuda, flags: Sequence[str], folder: Path) -> Step:
    """Plan the compile of an empty source."""
    links: dict[Path, Path] = {}
    driver = _driver(dataclasses.replace(cuda, architectures=()), folder, links)
    command = (*driver, *flags, "-x", "cu", "-c", os.devnull, "-o", str(folder / "trial.o"))
    return Step("trying nvcc", command, folder / "trial.o", links=links)


def _driver(cuda: Cuda, folder: Path, links: dict[Path, Path]) -> list[str]:
    toolkit, host = cuda.toolkit, cuda.host_compiler
    nvcc = (
        toolkit.nvcc
        if is_shell_safe(toolkit.root)
        else _safe_path(toolkit.root, "bin/nvcc", folder, links)
    )
    return [
        str(nvcc),
        *("-ccbin", str(_safe_path(host.parent, host.name, folder, links))),
        *(
            f"-gencode=arch=compute_{architecture.code},code={name}"
            for architecture in cuda.architectures
            for name in architecture.names
        ),
        "-Wno-deprecated-gpu-targets",
        *for_host(["-fPIC"]),
    ]


def _safe_path(base: Path, rest: str, folder: Path, links: dict[Path, Path]) -> Path:
    """Return a shell-safe path to base/rest, and add any symbolic link that it needs to `links`."""
    if is_shell_safe(base / rest):
        return base / rest
    if not is_shell_safe(rest or "."):
        base, rest = base / rest, ""
    link = folder / "links" / (digest(base) + (base.suffix if is_shell_safe(base.suffix) else ""))
    links[link] = base
    return link / rest


def for_host(words: Iterable[str]) -> list[str]:
    escaped = (re.sub(r'([\\,"])', r"\\\1", shlex.quote(word)) for word in words)
    return [part for word in escaped for part in ("-Xcompiler", word)]
