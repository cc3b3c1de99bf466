"""The declaration that a setup.py writes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import setuptools

from .._declare.options import OPTIONS, PARSERS, parse_spec
from .._declare.spec import CudaMode, Spec
from .._errors import BuildError


class _Mistake(BuildError, SystemExit):
    """A BuildError that, uncaught, ends setup.py with its message and no traceback.

    A declaration runs before setup(), so none of setuptools' handlers is there to do that.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = f"error: {message}"


class TFExtension(setuptools.Extension):
    """A library of TensorFlow ops, imported as the module `name`.

    It takes the keywords of `setuptools.Extension`, and these:

    extra_nvcc_args: further arguments for nvcc.
    cuda: "auto" (use CUDA if it is there), "required" or "off".
    cuda_libraries: toolkit libraries to link, such as "cufft". A CPU build drops them.
    cuda_archs: a list of "8.0", "sm_80", "compute_90", "9.0+PTX" or "native".
    rdc: compile relocatable device code, and link it.
    pybind11: the library is a pybind11 module too, whose names appear beside the ops.
    compat: build sources that were written for an older TensorFlow, unedited.
    stable_abi: a CPU op on the C API alone, whose library also loads in later TensorFlows.
    """

    extra_nvcc_args: list[str]
    cuda: CudaMode
    cuda_libraries: list[str]
    cuda_archs: list[str] | None
    rdc: bool
    pybind11: bool
    compat: bool
    stable_abi: bool

    def __init__(
        self, name: str, sources: Iterable[str | os.PathLike[str]], **options: Any
    ) -> None:
        options = {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}
        try:
            spec = parse_spec(name, sources, options)
        except BuildError as error:
            raise _Mistake(str(error)) from None
        super().__init__(name, [source.path for source in spec.sources])
        # Lists of its own, which a project's build_ext may go on to change.
        for option in PARSERS:
            value = getattr(spec, option)
            setattr(self, option, list(value) if isinstance(value, tuple) else value)
        self.cuda_archs = list(options["cuda_archs"]) if spec.cuda_archs else None


def spec_of(extension: TFExtension, name: str) -> Spec:
    """Validate the extension as it stands now."""
    options = {option: getattr(extension, option) for option in OPTIONS}
    return parse_spec(name, extension.sources, options)
