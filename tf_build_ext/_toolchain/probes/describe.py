"""Ask TensorFlow for its version, its flags and the names of its ops."""

import importlib
import os
from typing import Any

from . import protocol
from .registry import Registry


def main() -> None:
    tf = protocol.import_tensorflow()
    if protocol.IS_LIGHT:
        sysconfig = importlib.import_module("tensorflow.python.platform.sysconfig")
        version = importlib.import_module("tensorflow.python.framework.versions").VERSION
    else:
        sysconfig, version = tf.sysconfig, tf.__version__
    abi = getattr(sysconfig, "CXX11_ABI_FLAG", getattr(sysconfig, "_CXX11_ABI_FLAG", 0))
    built = _build_info(sysconfig)
    protocol.finish(
        imported=True,
        version=version,
        cxx11_abi=abi,
        compile_flags=_compile_flags(sysconfig, abi),
        library_dir=sysconfig.get_lib(),
        is_cuda_build=built.get("is_cuda_build", False),
        op_names=sorted(Registry().ops()) if protocol.IS_LIGHT else [],
        cuda_version=str(built.get("cuda_version") or built.get("cuda_version_number") or ""),
    )


def _build_info(sysconfig: Any) -> Any:
    if hasattr(sysconfig, "get_build_info"):  # from 2.3 on
        return sysconfig.get_build_info()
    return vars(importlib.import_module("tensorflow.python.platform.build_info"))


def _compile_flags(sysconfig: Any, abi: int) -> Any:
    if hasattr(sysconfig, "get_compile_flags"):
        return sysconfig.get_compile_flags()
    include = sysconfig.get_include()  # TensorFlow 1.4
    nsync = os.path.join(include, "external", "nsync", "public")
    return ["-I" + include, "-I" + nsync, f"-D_GLIBCXX_USE_CXX11_ABI={abi}"]
