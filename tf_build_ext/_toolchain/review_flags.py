"""Review the user's flags: refuse what cannot work, correct what can, and warn of the rest."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence

from .._config.flags import flatten, for_driver, links_tensorflow, macros, raise_standard
from .._config.settings import Settings
from .._config.spec import Spec
from .._model import HEADERS, TensorFlow
from .._util import log
from .._util.errors import BuildError

_Flags = Mapping[str, Sequence[str]]  # by the option or variable that gave them

# Each changes the layout of types, or the way of calling functions, that TensorFlow's library uses.
_BREAKS_C_ABI = re.compile(r"-fpack-struct(=\d)?|-fshort-enums|-mx?32|-mabi=ms|/Zp[124]?")
_BREAKS_CXX_ABI = re.compile(r"-fpcc-struct-return|-fabi-version=[1-9]|/M[TD]d")
CXX_ABI_MACROS = re.compile(
    r"_GLIBCXX_(DEBUG|PARALLEL)|_LIBCPP_ABI_\w+|EIGEN_DONT_ALIGN|ABSL_SWISSTABLE_ENABLE_GENERATIONS"
)
# These compile flags have to be repeated when linking.
_NEEDED_TO_LINK = re.compile(
    r"-f(openmp(=.*)?|openacc|tree-parallelize-loops=.*|(no-)?sanitize.*|lto(=.*)?|use-ld=.*)"
    r"|-fprofile-(arcs|(instr-)?generate(=.*)?)|--?coverage|-pg|-(stdlib|-sysroot|-target)=.*"
    r"|--gcc-(toolchain|install-dir)=.*|-(static|shared)-lib.*"
)
# At the link these make the whole process flush denormals to zero. Each maps to its opposite.
_FAST_MATH = {
    "-ffast-math": "-fno-fast-math",
    "-ffp-model=fast": "-fno-fast-math",
    "-funsafe-math-optimizations": "-fno-unsafe-math-optimizations",
    "-Ofast": "-O3",
}
_RISKY = {
    r"-mpc(32|64)|-mdaz-ftz": "changes floating-point arithmetic in the whole process",
    r"-z ?(global|interpose)": "lets the library's symbols replace those of other libraries",
    r"-z ?execstack": "makes every stack in the process executable, which glibc 2.41 refuses",
    r"-fno-rtti": "gives resources other type ids than TensorFlow's, so variables are not found",
    r"-U ?NDEBUG": "makes TensorFlow's inline code assert on state that its release build lacks",
}
_NATIVE = re.compile(r"(?:-m(?:arch|cpu)|-arch|--gpu-architecture)[= ]native\S*")


def review_flags(spec: Spec, settings: Settings, tensorflow: TensorFlow) -> Spec:
    """Return the spec to build. This also reports the corrections that _commands applies."""
    compile_flags: _Flags = {
        "define_macros": [f"-D{name}={value or 1}" for name, value in spec.define_macros],
        "undef_macros": [f"-U{name}" for name in spec.undef_macros],
        "extra_compile_args": spec.extra_compile_args,
        "extra_nvcc_args": spec.extra_nvcc_args,
        **{f"source {n} ({s.path})": s.args for n, s in enumerate(spec.sources, 1) if s.args},
        "CPPFLAGS": settings.cppflags,
        "CFLAGS": settings.cflags if any(s.language == "c" for s in spec.sources) else (),
        "CXXFLAGS": settings.cxxflags,
        "CUDAFLAGS": settings.cudaflags,
    }
    link_flags: _Flags = {
        "CXX": settings.cxx[1:],
        "extra_link_args": spec.extra_link_args,
        "LDFLAGS": settings.ldflags,
    }
    words = {
        origin: flatten(flags, settings.root)
        for origin, flags in {**compile_flags, **link_flags}.items()
    }
    for origin in words:
        _refuse_other_abi(spec, origin, words[origin], tensorflow)
        for warning in _warnings(" ".join(words[origin]), settings.publish):
            log.notice(f"warning: {spec.name}: {origin} has {warning}.")
    _announce_standard(spec, compile_flags, tensorflow)
    spec = _without_tensorflow(spec, settings)
    if tensorflow.system == "win32":
        return spec

    given = (flag for flags in compile_flags.values() for flag in flags)
    compiled_with = flatten(for_driver(given), settings.root)
    linked_with = [word for origin in link_flags for word in words[origin]]
    for_link = filter(_NEEDED_TO_LINK.fullmatch, compiled_with)
    for flag in dict.fromkeys(word for word in linked_with if word in _FAST_MATH):
        log.notice(
            f"{spec.name}: linking without {flag}, which would make the whole process flush "
            "denormal floats to zero. It still applies to the compiles that are given it."
        )
    cancelling = [_FAST_MATH[word] for word in linked_with if word in _FAST_MATH]
    # The folder `sanitizers` has a header that keeps absl's layout the same as TensorFlow's.
    sanitized = any(word.startswith("-fsanitize=") for word in (*compiled_with, *words["CXX"]))
    return dataclasses.replace(
        spec,
        include_dirs=(*spec.include_dirs, *([str(HEADERS / "sanitizers")] if sanitized else [])),
        extra_link_args=(*for_link, *spec.extra_link_args, *cancelling),
    )


def _warnings(flags: str, publish: bool) -> Iterator[str]:
    for pattern, effect in _RISKY.items():
        if found := re.search(rf"(?<!\S)(?:{pattern})(?!\S)", flags):
            yield f"{found[0]}, which {effect}"
    if publish and (found := _NATIVE.search(flags)):
        yield (
            f"{found[0]}, so the wheel may crash on any processor but this machine's. Name the "
            "oldest one that you support instead, as in -march=x86-64-v3"
        )


def _announce_standard(spec: Spec, flags: _Flags, tensorflow: TensorFlow) -> None:
    for origin, words in flags.items():
        for old, new in zip(words, raise_standard(tensorflow.standard, words), strict=True):
            if old != new and origin != "define_macros":
                log.notice(
                    f"{spec.name}: {origin} has {old}, but TensorFlow {tensorflow.version} needs "
                    f"{tensorflow.standard}. Using {new}."
                )


def _without_tensorflow(spec: Spec, settings: Settings) -> Spec:
    linked = [*(f"-l{name}" for name in spec.libraries), *spec.extra_link_args, *spec.extra_objects]
    for word in filter(links_tensorflow, [*linked, *settings.ldflags]):
        log.notice(f"{spec.name}: leaving out {word}, because TensorFlow is always linked.")
    return dataclasses.replace(
        spec,
        libraries=tuple(name for name in spec.libraries if not links_tensorflow(f"-l{name}")),
        extra_link_args=tuple(word for word in spec.extra_link_args if not links_tensorflow(word)),
        extra_objects=tuple(word for word in spec.extra_objects if not links_tensorflow(word)),
    )


def _refuse_other_abi(
    spec: Spec, origin: str, words: Sequence[str], tensorflow: TensorFlow
) -> None:
    breaking = list(filter(_BREAKS_C_ABI.fullmatch, words))
    if not spec.stable_abi:  # no C++ type crosses the C API
        defined = macros(words)
        breaking += filter(_BREAKS_CXX_ABI.fullmatch, words)
        breaking += (f"-D{name}" for name in filter(CXX_ABI_MACROS.fullmatch, defined))
        if tensorflow.system == "linux":
            other_library = "-stdlib=libstdc++" if tensorflow.has_libcxx else "-stdlib=libc++"
            breaking += (word for word in words if word == other_library)
        _refuse_conflicting_macros(spec, origin, defined, tensorflow)
    if breaking:
        raise BuildError(
            f"{spec.name}: {origin} has {breaking[0]}, which breaks TensorFlow's ABI.",
            "Remove it: the op would lay out or pass data differently from TensorFlow's library, "
            "and crash or give wrong results.",
        )


def _refuse_conflicting_macros(
    spec: Spec, origin: str, defined: Mapping[str, str], tensorflow: TensorFlow
) -> None:
    """Refuse a value that contradicts the one that TensorFlow's library was built with."""
    required: dict[str, list[str | None]] = {
        "EIGEN_DEFAULT_DENSE_INDEX_TYPE": ["std::ptrdiff_t", "ptrdiff_t", "long", "int64_t"],
        "EIGEN_MAX_ALIGN_BYTES": [dict(tensorflow.macros).get("EIGEN_MAX_ALIGN_BYTES")],
    }
    if tensorflow.system == "linux":  # other systems have another C++ library
        required["_GLIBCXX_USE_CXX11_ABI"] = [str(tensorflow.cxx11_abi)]
    for name, values in required.items():
        if name in defined and values[0] and defined[name] not in values:
            raise BuildError(
                f"{spec.name}: {origin} sets {name}={defined[name]}, but TensorFlow "
                f"{tensorflow.version} was built with {values[0]}.",
                "Remove it: the build takes the value from TensorFlow. Another breaks its ABI, "
                "which ends in undefined symbols or a crash.",
            )
