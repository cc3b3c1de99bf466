"""Settings that were pasted from an old compile script, and do not fit this TensorFlow."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from .. import _log
from .._declare.settings import Settings
from .._declare.spec import Spec
from .._errors import BuildError
from .._plan.standard import at_least
from .._plan.steps import links_tensorflow
from .._toolchain import TensorFlow

_ABI = "_GLIBCXX_USE_CXX11_ABI"


def review_pasted(spec: Spec, settings: Settings, tensorflow: TensorFlow) -> Spec:
    """Refuse what cannot work, and announce what is corrected, here or in the plan."""
    flags = {
        "define_macros": [f"-D{name}={value or 1}" for name, value in spec.define_macros],
        "extra_compile_args": spec.extra_compile_args,
        "extra_nvcc_args": spec.extra_nvcc_args,
        "CPPFLAGS": settings.cppflags,
        "CXXFLAGS": settings.cxxflags,
        "CUDAFLAGS": settings.cudaflags,
    }
    for origin, words in flags.items():
        # The C API has no std::string, and other systems have another C++ library.
        if tensorflow.system == "linux" and not spec.stable_abi:
            _refuse_other_abi(spec, origin, words, tensorflow)
        for old, new in zip(words, at_least(tensorflow.standard, words), strict=True):
            if old != new and origin != "define_macros":
                _log.notice(
                    f"{spec.name}: {origin} has {old}, but TensorFlow {tensorflow.version} needs "
                    f"{tensorflow.standard}. Using {new}."
                )
    linked = [*(f"-l{name}" for name in spec.libraries), *spec.extra_link_args, *spec.extra_objects]
    for word in filter(links_tensorflow, [*linked, *settings.ldflags]):
        _log.notice(f"{spec.name}: leaving out {word}, because TensorFlow is always linked.")
    return dataclasses.replace(
        spec,
        libraries=tuple(name for name in spec.libraries if not links_tensorflow(f"-l{name}")),
        extra_link_args=tuple(word for word in spec.extra_link_args if not links_tensorflow(word)),
        extra_objects=tuple(word for word in spec.extra_objects if not links_tensorflow(word)),
    )


def _refuse_other_abi(
    spec: Spec, origin: str, words: Sequence[str], tensorflow: TensorFlow
) -> None:
    for value in re.findall(rf"-D ?{_ABI}(?:=(\w+))?", " ".join(words)):
        if (value != "0") != bool(tensorflow.cxx11_abi):
            raise BuildError(
                f"{spec.name}: {origin} sets {_ABI}={value or 1}, but TensorFlow "
                f"{tensorflow.version} was built with {tensorflow.cxx11_abi}.",
                "Remove it: the build takes the value from TensorFlow. With the other, every "
                "function that takes a std::string would be an undefined symbol.",
            )
