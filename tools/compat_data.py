"""Compare the op-facing headers of TensorFlow 1.15 and 2.3 with today's, for compat=True.

It writes tf_build_ext/_compat/changes.json, and needs g++.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from declarations import declared

from environments import ENVS, ROOT, program, run, tensorflow

OUTPUT = ROOT / "tf_build_ext/_compat/changes.json"
OLD = {"1.15.5": "3.7", "2.3.0": "3.8"}  # each with a Python that it has a wheel for
NEW = [f"2.{minor}" for minor in range(15, 23)]

CORE = "tensorflow/core/"
# The headers whose paths are compared.
OP_FACING = re.compile(
    r"(?!.*(?:pb_text|sycl|mkl|rocm|test|mobile_|_internal))"
    r"(?:tensorflow/core/(?:framework|graph|kernels|public|util|lib/\w+|platform(?:/default)?)"
    r"|tensorflow/core/common_runtime/gpu|tensorflow/stream_executor(?:/\w+)?)/[^/]+\.h"
    r"|third_party/eigen3/(?:unsupported/)?Eigen/(?:CXX11/)?\w+"
)
# Those whose names are compared too.
API = {
    "framework": "allocator bounds_check common_shape_fns device_base kernel_shape_util numeric_op"
    " op op_kernel register_types resource_mgr resource_var shape_inference tensor tensor_shape"
    " tensor_types tensor_util type_index types",
    "lib/bfloat16": "bfloat16",
    "lib/core": "bits errors notification refcount status stringpiece threadpool",
    "lib/gtl": "array_slice cleanup flatmap inlined_vector map_util optional stl_util",
    "lib/hash": "hash",
    "lib/io": "path",
    "lib/random": "philox_random random random_distributions simple_philox",
    "lib/strings": "numbers str_util strcat stringprintf",
    "platform": "cpu_info env errors logging macros mem mutex notification numbers prefetch status"
    " str_util strcat stream_executor stringprintf thread_annotations threadpool types",
    "public": "version",
    "util": "bcast env_var gpu_device_functions gpu_kernel_helper gpu_launch_config"
    " guarded_philox_random padding ptr_util tensor_format use_cudnn work_sharder",
}
API_HEADERS = [f"{CORE}{folder}/{name}.h" for folder in API for name in API[folder].split()]
# And those that these include, whose names are public all the same.
INNER_HEADERS = [
    f"{CORE}platform/default/logging.h",
    f"{CORE}platform/default/notification.h",
    "tensorflow/stream_executor/device_memory.h",
    "tensorflow/stream_executor/stream.h",
]
# Those that ops rely on to include others.
ENTRIES = [
    f"{CORE}framework/op.h",
    f"{CORE}framework/op_kernel.h",
    f"{CORE}lib/core/notification.h",
    f"{CORE}util/gpu_kernel_helper.h",
    f"{CORE}util/work_sharder.h",
]
# Moves that the wheels do not show: those before 1.15, and those to another name.
KNOWN_MOVES = {
    f"{CORE}kernels/bounds_check.h": [f"{CORE}framework/bounds_check.h"],
    f"{CORE}kernels/cuda_device_array.h": [f"{CORE}kernels/gpu_device_array.h"],
    f"{CORE}kernels/cuda_device_array_gpu.h": [f"{CORE}kernels/gpu_device_array_gpu.h"],
    f"{CORE}platform/default/integral_types.h": [f"{CORE}platform/types.h"],
    f"{CORE}util/cuda_device_functions.h": [f"{CORE}util/gpu_device_functions.h"],
    f"{CORE}util/cuda_kernel_helper.h": [f"{CORE}util/gpu_kernel_helper.h"],
    f"{CORE}util/cuda_launch_config.h": [f"{CORE}util/gpu_launch_config.h"],
    "cuda/cuda_config.h": ["third_party/gpus/cuda/cuda_config.h"],
    "tensorflow/stream_executor/multi_platform_manager.h": [
        "xla/stream_executor/platform_manager.h"
    ],
    "third_party/eigen3/unsupported/Eigen/CXX11/FixedPoint": [
        "xla/tsl/framework/fixedpoint/FixedPoint.h",
        "tsl/framework/fixedpoint/FixedPoint.h",
    ],
}


@dataclass(frozen=True)
class Headers:
    """The include folder of one release."""

    root: Path
    cuda: Path  # one that has CUDA's headers, which the old wheels lack

    def paths(self) -> list[str]:
        files = (path for path in self.root.rglob("*") if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in files)

    def has(self, header: str) -> bool:
        return (self.root / header).is_file()

    def read(self, header: str) -> str:
        return (self.root / header).read_text("utf-8", "replace")

    def compile(self, headers: Iterable[str], *flags: str, text: str = "") -> str:
        """Return what g++ prints for a source that includes the headers which this release has."""
        source = "".join(f'#include "{header}"\n' for header in headers if self.has(header)) + text
        stubs = ROOT / "tf_build_ext/_shims/llvm_shims"
        folders = (self.root, self.cuda, self.cuda / "third_party/gpus/cuda/include", stubs)
        command = ["g++", "-std=c++17", "-w", "-DGOOGLE_CUDA=1", "-DEIGEN_USE_THREADS", *flags]
        command += [*(f"-I{folder}" for folder in folders), "-x", "c++", "-"]
        done = subprocess.run(
            command, input=source, capture_output=True, errors="replace", encoding="utf-8"
        )
        if "fatal error" in done.stderr:
            raise SystemExit(done.stderr)
        return done.stdout + done.stderr


def old_headers(version: str, folder: Path) -> Path:
    """Unpack the headers of an old wheel."""
    wheels = ENVS / "old-wheels"
    if not any(wheels.glob(f"tensorflow-{version}-*.whl")):
        pip = (program(tensorflow(NEW[-1])), "-m", "pip", "download", "--quiet", "--no-deps")
        tags = ("--platform=manylinux2010_x86_64", f"--python-version={OLD[version]}")
        run(*pip, *tags, f"--dest={wheels}", f"tensorflow=={version}")
    with zipfile.ZipFile(next(wheels.glob(f"tensorflow-{version}-*.whl"))) as wheel:
        for name in wheel.namelist():
            if found := re.fullmatch(r"(?:.*/purelib/)?tensorflow(?:_core)?/include/(.*\w)", name):
                (folder / found[1]).parent.mkdir(parents=True, exist_ok=True)
                (folder / found[1]).write_bytes(wheel.read(name))
    return folder


def compare_paths(
    olds: Sequence[Headers], news: Sequence[Headers]
) -> tuple[dict[str, list[str]], list[str]]:
    """Return where headers went, the newest place first, and those that the newest lacks."""
    owners = {path: old for old in olds for path in old.paths() if OP_FACING.fullmatch(path)}
    moved = {old: list(places) for old, places in KNOWN_MOVES.items()}
    for new in reversed(news):
        by_name: dict[str, list[str]] = {}
        for path in new.paths():
            if path.startswith((CORE, "xla/", "tsl/", "Eigen/", "unsupported/")):
                by_name.setdefault(PurePosixPath(path).name, []).append(path)
        for path, old in owners.items():
            if not new.has(path):
                namesakes = by_name.get(PurePosixPath(path).name, [])
                place = _new_place(path, old, new, namesakes)
                if place and place not in moved.setdefault(path, []):
                    moved[path].append(place)
    removed = [p for p in owners if not any(map(news[-1].has, [p, *moved.get(p, [])]))]
    return moved, sorted(removed)


def _new_place(path: str, old: Headers, new: Headers, namesakes: list[str]) -> str | None:
    """Choose the namesake that is in the same folder, or that declares most of the same names."""
    rebased = re.sub("^third_party/eigen3/", "", re.sub("^tensorflow/(?=stream)", "xla/", path))
    if rebased in namesakes:
        return rebased
    wanted = _outline(old, path)
    for namesake in namesakes:
        # Eigen's extensions are all templates and macros, and kept their namespace.
        if "/eigen_" in path or 2 * len(wanted & _outline(new, namesake)) > len(wanted):
            return namesake
    return None


def _outline(headers: Headers, path: str) -> set[str]:
    """Return the outer names of a header, or of the namesakes that it only forwards to."""
    text = headers.read(path)
    names = {"::".join(name.split("::")[:2]) for name in declared(text) if "::" in name}
    forwards = re.findall(rf'\n#include "(.*/{re.escape(PurePosixPath(path).name)})"', text)
    return names or {
        n for header in forwards if headers.has(header) for n in _outline(headers, header)
    }


def lost_includes(entry: str, olds: Sequence[Headers], news: Sequence[Headers]) -> list[str]:
    """Return the utility and standard headers that an entry brought along, and may not now."""

    def included(headers: Headers) -> set[str]:
        rule = headers.compile([entry], "-M")
        utilities = re.findall(rf"/({CORE}(?:lib/\w+|platform)/\w+\.h)", rule)
        return {*filter(OP_FACING.fullmatch, utilities), *re.findall(r"/c\+\+/\d+/(\w+)\s", rule)}

    lost = set.union(*map(included, olds)) - set.intersection(*map(included, news))
    lost.discard("ciso646")  # it is empty, and C++20 warns of it
    return sorted(
        header for header in lost if "/" not in header or any(new.has(header) for new in news)
    )


def old_names(old: Headers) -> set[str]:
    """Return the public names that an old release declares in its API headers."""
    output = old.compile(API_HEADERS, "-E", "-dD")
    _, *parts = re.split(r'^# \d+ "(.*)".*$', output, flags=re.MULTILINE)
    wanted = tuple(f"/{header}" for header in (*API_HEADERS, *INNER_HEADERS))
    code = "".join(
        text for path, text in zip(parts[::2], parts[1::2], strict=True) if path.endswith(wanted)
    )
    names = {name for name in declared(code) if not name.startswith(("std::", "Eigen::"))}
    names = {name for name in names if not re.search(r"\b(\w+)::\1$|_$", name)}
    return names - absent(old, names)


def absent(headers: Headers, names: Iterable[str]) -> set[str]:
    """Ask the compiler which of the names a release lacks."""
    probes = {
        name: f"void Probe{number}() {{ &::{name}; }}"
        if "::" in name
        else f"#ifndef {name}\n#error it has not been declared\n#endif"
        for number, name in enumerate(sorted(names))
    }
    text = "".join(f'#line 1 "probe {name}"\n{probe}\n' for name, probe in probes.items())
    flags = ("-fsyntax-only", "-fno-diagnostics-show-caret", "-include", "cuda_runtime.h")
    output = headers.compile(API_HEADERS, *flags, text=text)
    lacks = "not a member of|not been declared|incomplete type"
    return set(re.findall(rf"^probe (\S+):\d+:\d+: error: .*(?:{lacks})", output, re.MULTILINE))


def removed_names(olds: Sequence[Headers], news: Sequence[Headers]) -> dict[str, str]:
    """Return each name that is gone, with the first supported release that lacks it."""
    names = set.union(*map(old_names, olds))
    removed: dict[str, str] = {}
    for version, new in zip(NEW, news, strict=True):
        print(f"looking up {len(names)} names in {version}", flush=True)
        removed = {name: removed.get(name, version) for name in absent(new, names)}
    return {name: removed[name] for name in removed if name.rpartition("::")[0] not in removed}


def main() -> None:
    if sys.platform != "linux":
        raise SystemExit("The headers are compared on Linux.")
    roots = [next(tensorflow(v).glob("lib/*/site-packages/tensorflow/include")) for v in NEW]
    news = [Headers(root, roots[0]) for root in roots]
    with tempfile.TemporaryDirectory() as folder:
        olds = [Headers(old_headers(version, Path(folder, version)), roots[0]) for version in OLD]
        moved, removed = compare_paths(olds, news)
        changes = {
            "compared": {"old": list(OLD), "new": NEW},
            "moved_headers": moved,
            "removed_headers": removed,
            "lost_includes": {entry: lost_includes(entry, olds, news) for entry in ENTRIES},
            "removed_names": removed_names(olds, news),
        }
    OUTPUT.write_text(json.dumps(changes, indent=1, sort_keys=True) + "\n", "utf-8")


if __name__ == "__main__":
    main()
