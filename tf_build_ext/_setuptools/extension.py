"""The declaration that a setup.py writes."""

import dataclasses
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import setuptools

from .._config.options import OPTIONS, PARSERS, parse_spec
from .._config.spec import CudaMode, Spec, language_of
from .._util.errors import BuildError
from .declaration import watch_folders_of


class InvalidDeclaration(BuildError, SystemExit):
    """A BuildError that, uncaught, ends setup.py with its message and no traceback.

    A declaration runs before setup(), so none of setuptools' handlers is there to do that.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.code = f"error: {self}"


class TFExtension(setuptools.Extension):
    """A library of TensorFlow ops, imported as the module `name`.

    A source is a path or a glob, or {"path": ..., "args": [...]} with arguments for it alone.
    It takes the keywords of `setuptools.Extension`, and these:

    extra_nvcc_args: further arguments for nvcc.
    cuda: "auto" (use CUDA if it is there), "required" or "off".
    cuda_sources: further sources, which nvcc compiles whatever their suffix.
    cuda_libraries: toolkit libraries to link, such as "cufft". A CPU build drops them.
    cuda_archs: a list of "8.0", "sm_80", "compute_90", "9.0+PTX" or "native".
    rdc: compile relocatable device code, and link it.
    pybind11: the library is a pybind11 module too, whose names appear beside the ops.
    compat: build sources that were written for an older TensorFlow, unedited.
    stable_abi: one library for many TensorFlows. It uses only <tf_build_ext/op.h> or the C API.
    output: put the library at this path, for code that loads it itself. No module is generated.
    """

    extra_nvcc_args: list[str]
    cuda: CudaMode
    cuda_sources: list[str]
    cuda_libraries: list[str]
    cuda_archs: list[str] | None
    rdc: bool
    pybind11: bool
    compat: bool
    stable_abi: bool
    output: str | None

    def __init__(
        self,
        name: str,
        sources: Iterable[str | os.PathLike[str] | Mapping[str, Any]],
        **options: Any,
    ) -> None:
        options = {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}
        sources = list(sources) if isinstance(sources, Iterator) else sources
        try:
            spec = parse_spec(name, sources, options)
        except BuildError as error:
            raise InvalidDeclaration(error.cause, error.remedy) from None
        by_suffix = (s.path for s in spec.sources if s.language == language_of(s.path))
        super().__init__(name, list(dict.fromkeys(by_suffix)))
        self._declared = spec.sources  # setuptools' list has only their paths
        watch_folders_of(source.path for source in spec.sources)
        # The lists are copies, because a project's build_ext may change them.
        for option in PARSERS:
            value = getattr(spec, option)
            setattr(self, option, list(value) if isinstance(value, tuple) else value)
        self.cuda_archs = list(options["cuda_archs"]) if spec.cuda_archs else None


def spec_of(extension: TFExtension, name: str) -> Spec:
    """Validate the extension as it stands now."""

    def with_args(paths: Any, language: Callable[[str], str | None]) -> Any:
        if not isinstance(paths, list):
            return paths
        tables = (
            {"path": source.path, "args": source.args}
            for source in extension._declared
            if source.path in paths and source.language == language(source.path)
        )
        return [*paths, *tables] if any(source.args for source in extension._declared) else paths

    options = {option: getattr(extension, option) for option in OPTIONS}
    options["cuda_sources"] = with_args(extension.cuda_sources, lambda _: "cuda")
    return parse_spec(name, with_args(extension.sources, language_of), options)


def with_command_options(spec: Spec, command: Any) -> Spec:
    """Add build_ext's own options, such as -I and -D, and the libraries of build_clib."""
    # setuptools adds these folders for Python's headers. They are left out because they differ in
    # each build environment, and would make every object stale.
    pythons = {sysconfig.get_path("include"), sysconfig.get_path("platinclude")}
    pythons |= {os.path.join(sys.exec_prefix, "include"), sysconfig.get_config_var("LIBDIR")}
    for prefix in (sys.exec_prefix, sys.base_exec_prefix):  # on Windows
        pythons |= {prefix, os.path.join(prefix, "libs"), os.path.join(prefix, "PCbuild", "amd64")}

    def own(folders: list[str] | None) -> tuple[str, ...]:
        return tuple(folder for folder in folders or () if folder not in pythons)

    return dataclasses.replace(
        spec,
        include_dirs=spec.include_dirs + own(command.include_dirs),
        define_macros=(*(command.define or ()), *spec.define_macros),
        undef_macros=(*(command.undef or ()), *spec.undef_macros),
        library_dirs=spec.library_dirs + own(command.library_dirs),
        libraries=(*spec.libraries, *(command.libraries or ())),
        runtime_library_dirs=(*spec.runtime_library_dirs, *(command.rpath or ())),
        extra_objects=(*spec.extra_objects, *(command.link_objects or ())),
    )
