"""The settings of a whole build."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .._util.errors import BuildError
from .architectures import ArchitectureChoice, parse_architectures
from .flags import split_words
from .precedence import Value, config_of, merge
from .spec import CudaMode

_SWITCH = dict.fromkeys(["1", "true", "yes", "on"], True) | dict.fromkeys(
    ["0", "false", "no", "off"], False
)
# Compilers read these themselves, so they change the output without showing in a command.
IMPLICIT = (
    *("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "SDKROOT"),
    *("COMPILER_PATH", "GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS", "SOURCE_DATE_EPOCH"),
    *("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "CL", "_CL_", "LINK", "_LINK_"),
)


@dataclass(frozen=True)
class Settings:
    root: Path  # compilers run here, so relative paths start here
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)  # for subprocesses
    config: Mapping[str, str] = field(default_factory=dict)  # the config settings, as given
    pythons: tuple[str, ...] = ()
    pythons_from: str = "TF_BUILD_EXT_PYTHON"
    activated_prefixes: tuple[Path, ...] = ()
    publish: bool = False
    cache_dir: Path | None = None
    verbose: bool = False
    precompile: bool = True
    precompile_afterwards: bool = False  # a process may outlive the build, to speed up the next
    rebuild: bool = True
    cuda: CudaMode | None = None  # replaces that of each extension which has anything for a GPU
    need_cuda: bool | None = None  # decides cuda="auto"
    architectures: ArchitectureChoice | None = None
    launcher: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    cxx: tuple[str, ...] = ()
    nvcc: tuple[str, str] | None = None  # the variable that names it, and the program
    cuda_host_cxx: str | None = None
    cppflags: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cxxflags: tuple[str, ...] = ()
    cudaflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    deployment_target: tuple[int, ...] = ()
    implicit: tuple[str | None, ...] = ()
    jobs: int | None = None
    debug: bool = False
    sanitize: bool = False
    keep_going: bool = False  # after a failure, with the other sources and extensions
    force: bool = False

    @property
    def path(self) -> str:
        return self.environ.get("PATH", os.defpath)


def read_settings(
    root: Path,
    environ: Mapping[str, str] | None = None,
    in_file: Mapping[str, object] | None = None,
    config: Mapping[str, str] | None = None,
) -> Settings:
    """Read the config settings, the environment, and `in_file`, the settings of pyproject.toml."""
    everything = dict(os.environ if environ is None else environ)
    config = {**config_of(everything), **(config or {})}
    values = merge(config, everything, in_file or {})
    text = {name: value.text for name, value in values.items()}
    publish, cuda = _switch(values.get("publish")), _cuda_mode(values.get("cuda"))
    prefixes = (text[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in text)
    return Settings(
        root=root,
        environ=everything,
        config=config,
        pythons=tuple(filter(None, text.get("python", "").split(os.pathsep))),
        pythons_from=values["python"].origin if "python" in values else Settings.pythons_from,
        activated_prefixes=tuple(map(Path, prefixes)),
        publish=text.get("CIBUILDWHEEL") == "1" if publish is None else publish,
        cache_dir=root / os.path.expanduser(text["cache-dir"]) if "cache-dir" in text else None,
        verbose=bool(_switch(values.get("verbose"))),
        precompile=_switch(values.get("precompile")) is not False,
        rebuild=_switch(values.get("rebuild")) is not False,
        cuda=cuda,
        need_cuda=None if cuda else _switch(values.get("TF_NEED_CUDA")),
        architectures=_architectures(values.get("cuda-archs")),
        launcher=_program(values.get("launcher")),
        cc=_program(values.get("CC")),
        cxx=_program(values.get("CXX")),
        nvcc=_nvcc(text),
        cuda_host_cxx=text.get("CUDAHOSTCXX"),
        cppflags=_split(values.get("CPPFLAGS")),
        cflags=_split(values.get("CFLAGS")),
        cxxflags=_split(values.get("CXXFLAGS")),
        cudaflags=_split(values.get("CUDAFLAGS")),
        ldflags=_split(values.get("LDFLAGS")),
        deployment_target=_version(values.get("MACOSX_DEPLOYMENT_TARGET")),
        implicit=tuple(text.get(name) for name in IMPLICIT),
        jobs=_count(values.get("MAX_JOBS")),
        debug=bool(_switch(values.get("debug"))),
        # Only `tf-build-ext build` sets these.
        sanitize="sanitize" in config,
        keep_going="keep-going" in config,
    )


def _invalid(value: Value, remedy: str) -> BuildError:
    return BuildError(f"{value.origin} is {value.text!r}.", remedy)


def _switch(value: Value | None) -> bool | None:
    if value and value.text.lower() not in _SWITCH:
        raise _invalid(value, "Set it to 1 or 0.")
    return _SWITCH[value.text.lower()] if value else None


def _cuda_mode(value: Value | None) -> CudaMode | None:
    if value is None:
        return None
    text = value.text.lower()
    if text not in ("auto", "required", *_SWITCH):
        raise _invalid(value, "Set it to auto, required or off.")
    return "auto" if text == "auto" else "required" if _SWITCH.get(text, True) else "off"


def _count(value: Value | None) -> int | None:
    if value and (not value.text.isdecimal() or int(value.text) < 1):
        raise _invalid(value, "Set it to a whole number, 1 or more.")
    return int(value.text) if value else None


def _version(value: Value | None) -> tuple[int, ...]:
    if value and not re.fullmatch(r"[0-9]+(\.[0-9]+)*", value.text):
        raise _invalid(value, "Set it to a version, such as 12.0.")
    return tuple(map(int, value.text.split("."))) if value else ()


def _split(value: Value | None) -> tuple[str, ...]:
    if value is None:
        return ()
    try:
        return tuple(split_words(value.text))
    except ValueError as error:
        raise BuildError(
            f"{value.origin} cannot be split into words: {error}.", "Quote it as for a shell."
        ) from None


def _program(value: Value | None) -> tuple[str, ...]:
    """Read a command, which may be one unquoted path with spaces."""
    return (value.text,) if value and os.path.isfile(value.text) else _split(value)


def _architectures(value: Value | None) -> ArchitectureChoice | None:
    if value is None:
        return None
    return parse_architectures(re.findall(r"[^\s,;]+", value.text), value.origin)


def _nvcc(env: Mapping[str, str]) -> tuple[str, str] | None:
    if "CUDACXX" in env:
        return "CUDACXX", os.path.expanduser(env["CUDACXX"])
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if name in env:
            return name, os.path.join(os.path.expanduser(env[name]), "bin", "nvcc")
    return None
