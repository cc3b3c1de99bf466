"""Generate the headers that let a CUDA 13 toolkit read the cudaDeviceProp that TensorFlow fills.

CUDA 13 removed fields from the middle of that struct. TensorFlow hands its own version's struct to
Eigen's inline code, which the op compiles with the toolkit's headers. So the op gets a copy of
Eigen's header that converts the struct, and that shares no table of properties with TensorFlow.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._model import HEADERS, Cuda, Overlay, TensorFlow, Toolkit, dotted
from .._shared._nvidia_packages import toolkit_remedy
from .._util.errors import BuildError
from .._util.files import digest, locate
from .additions import COMMENT

# The major versions, TensorFlow's and then the toolkit's, for which the conversion is right.
CONVERTIBLE = {(12, 13)}
# Eigen's header defines this constant. The build defines it as a macro that breaks that line, and
# only the corrected copy undefines it. So an Eigen that is reached some other way does not compile.
GUARD_MACRO = "kGpuScratchSize"
GUARD_ERROR = "this_Eigen_would_misread_cudaDeviceProp"

_BUNDLED_CUDA = "third_party/gpus/cuda/include"
_MODULE_FOLDERS = ("unsupported/Eigen", "unsupported/Eigen/CXX11")
_FIELD = re.compile(r"(int|unsigned int|size_t|char|cudaUUID_t) (\w+)(\[\d+\])?")
_QUOTED_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"(.+?)"', re.MULTILINE)


class _Unrecognised(Exception):
    """A header is not as the conversion expects."""


def plan_corrected_headers(tensorflow: TensorFlow, cuda: Cuda, cache: Path) -> Overlay:
    include = tensorflow.include_dirs[0]
    try:
        conversion = _conversion(
            _fields([include / _BUNDLED_CUDA]), _fields(cuda.toolkit.header_dirs)
        )
        headers = _eigen_headers(include, conversion, f"cuda{cuda.toolkit.version[0]}")
    except _Unrecognised as reason:
        raise refusal(tensorflow, cuda.toolkit, str(reason)) from None
    headers.update(_cuda_headers(include, cuda.header_dirs))
    # The folder is named after its content, so a change to a header changes the compile commands.
    folder = cache / "compat" / digest(sorted(headers.items())) / "first"
    files = {folder / name: text.encode("latin-1") for name, text in headers.items()}
    return Overlay((folder,), (), files, ((GUARD_MACRO, f"{GUARD_MACRO}={GUARD_ERROR}"),))


def refusal(tensorflow: TensorFlow, toolkit: Toolkit, reason: str) -> BuildError:
    assert tensorflow.cuda_version is not None
    return BuildError(
        f"The toolkit in {toolkit.root} is CUDA {dotted(toolkit.version[:2])}, and TensorFlow "
        f"{tensorflow.version} was built with CUDA {dotted(tensorflow.cuda_version)}. The op would "
        "misread the cudaDeviceProp that TensorFlow fills, and give wrong results on a GPU. The "
        f"build cannot correct that, because {reason}.",
        f'{toolkit_remedy(tensorflow.cuda_version[0])} With cuda="auto", TF_NEED_CUDA=0 builds for '
        "the CPU only.",
    )


def _read(path: str | Path) -> str:
    return Path(path).read_text("latin-1")


def _fields(folders: Sequence[Path]) -> dict[str, str]:
    """Return the declaration of each field of cudaDeviceProp, by name and in order."""
    path = locate("driver_types.h", folders)
    if path is None:
        raise _Unrecognised(f"{folders[0]} has no driver_types.h")
    body = re.search(r"(?s)\nstruct \w* ?cudaDeviceProp\s*\{(.*?)\n\};", _read(path))
    lines = COMMENT.sub("", body[1]).split(";")[:-1] if body else []
    matches = [_FIELD.fullmatch(" ".join(line.split())) for line in lines]
    fields = {match[2]: match[0] for match in matches if match}
    if len(fields) != len(lines) or "multiProcessorCount" not in fields:
        raise _Unrecognised(f"it does not recognise that struct in {path}")
    return fields


def _conversion(tensorflows: dict[str, str], toolkits: dict[str, str]) -> str:
    """Return the C++ that goes after Eigen's StreamInterface."""
    shared = [name for name in toolkits if name in tensorflows and not name.startswith("reserved")]
    for name in shared:
        if tensorflows[name] != toolkits[name]:
            raise _Unrecognised(f"the field {name} has changed its type")
    return "\n".join(
        [
            "struct TensorFlowDeviceProp {",
            *(f"  {declaration};" for declaration in tensorflows.values()),
            "};",
            "static_assert(offsetof(cudaDeviceProp, multiProcessorCount) ==",
            "                  offsetof(TensorFlowDeviceProp, deviceOverlap) &&",
            "              offsetof(cudaDeviceProp, integrated) ==",
            "                  offsetof(TensorFlowDeviceProp, multiProcessorCount),",
            f'              "{GUARD_ERROR}");',
            "inline void CopyDeviceProp(const TensorFlowDeviceProp& from, cudaDeviceProp& to) {",
            *(f"  std::memcpy(&to.{name}, &from.{name}, sizeof(to.{name}));" for name in shared),
            "}",
            _read(HEADERS / "device_properties.h"),
        ]
    )


def _eigen_headers(include: Path, conversion: str, namespace: str) -> dict[str, str]:
    """Return the corrected header, and each module of Eigen that includes it by a relative path."""
    candidates = [f"{folder}/src/Tensor/TensorDeviceGpu.h" for folder in _MODULE_FOLDERS]
    name = next((name for name in candidates if (include / name).is_file()), None)
    if name is None:
        raise _Unrecognised(f"{include} has no TensorDeviceGpu.h of Eigen's")
    corrected = _corrected(_read(include / name), conversion, namespace)
    if corrected is None:
        raise _Unrecognised(f"it does not recognise the text of {include / name}")
    headers = {name: _with_full_includes(corrected, name, include)}
    modules = {
        f"{folder}/{path.name}": _read(path)
        for folder in _MODULE_FOLDERS
        for path in (include / folder).glob("*")
        if path.is_file()
    }
    while includers := [
        module
        for module, text in modules.items()
        if module not in headers
        and any(_resolve(module, quoted) in headers for _, quoted in _QUOTED_INCLUDE.findall(text))
    ]:
        for module in includers:
            headers[module] = _with_full_includes(modules[module], module, include)
    return headers


def _corrected(text: str, conversion: str, namespace: str) -> str | None:
    """Return None unless every use of the struct is in a part that is known to be made right."""
    parts = re.fullmatch(
        r"(?s)(.*?\n)(namespace Eigen \{\n.*?)\nclass StreamInterface (\{.*?\n\};\n)"
        r"(.*?\nclass GpuStreamDevice : public StreamInterface \{.*?)(\nstruct GpuDevice \{.*)",
        text,
    )
    if parts is None:
        return None
    top, constants, interface, own_devices, device = parts.groups()
    others = COMMENT.sub("", top + constants + device).replace("stream_->deviceProperties()", "")
    interface_code = COMMENT.sub("", interface)
    if (
        re.search(r"(?i)DeviceProp", others)
        or re.findall(r".*DeviceProp_t.*", interface_code)
        != ["  virtual const gpuDeviceProp_t& deviceProperties() const = 0;"]
        or f"int {GUARD_MACRO} =" not in constants
    ):
        return None
    includes = "".join(f"#include <{name}>\n" for name in ("cstddef", "cstring", "map", "mutex"))
    # The inline namespace gives the op's table of properties other symbols than TensorFlow's.
    return (
        f"{top}{includes}#undef {GUARD_MACRO}\n{constants}\n"
        f"class StreamInterfaceBase {interface.replace('~StreamInterface', '~StreamInterfaceBase')}"
        f"{conversion}inline namespace {namespace} {{\n{own_devices}\n}}\n{device}"
    )


def _resolve(includer: str, quoted: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(includer), quoted))


def _with_full_includes(text: str, name: str, include: Path) -> str:
    """A copy is not beside the files that it includes, so it names them from the include folder."""

    def rewrite(match: re.Match[str]) -> str:
        full = _resolve(name, match[2])
        return f"{match[1]}<{full}>" if os.path.isfile(f"{include}/{full}") else match[0]

    return _QUOTED_INCLUDE.sub(rewrite, text)


def _cuda_headers(include: Path, toolkit_dirs: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Yield headers that redirect the CUDA headers in TensorFlow's wheel to the toolkit's.

    Both versions have the same include guards. If TensorFlow's came first, the op's own calls to
    the toolkit's runtime would use the structs of the other version.
    """
    for name in sorted(os.listdir(include / _BUNDLED_CUDA)):
        path = f"{_BUNDLED_CUDA}/{name}"
        if not name.endswith(".h"):
            continue
        if locate(name, toolkit_dirs):
            yield path, f"#pragma once\n#include <{name}>\n"
        else:
            first = "#include <cuda_runtime.h>\n#include <library_types.h>\n"
            yield path, f"#pragma once\n{first}#include_next <{path}>\n"
