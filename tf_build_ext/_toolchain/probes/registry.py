"""List the ops and kernels that the imported TensorFlow has."""

import collections
import contextlib
import ctypes
import glob
import importlib
import os
from typing import Any

from . import protocol


def proto(name: str) -> Any:
    return importlib.import_module(f"tensorflow.core.framework.{name}_pb2")


def private(*names: str, has: str) -> Any:
    """Return the first of these private modules that has a function. Before 2.2 they were one."""
    for name in names:
        with contextlib.suppress(ImportError):
            module = importlib.import_module("tensorflow.python." + name)
            if hasattr(module, has):
                return module
    if protocol.IS_LIGHT:
        raise ImportError(names[0])
    return None


class Registry:
    def __init__(self, c_api: Any = ()) -> None:
        """The libraries in `c_api` are called if TensorFlow's private module has moved."""
        session = private("client.pywrap_tf_session", "pywrap_tensorflow", has="TF_GetAllOpList")
        self._session, self._c_api = session, c_api
        self.lists_kernels = not session or hasattr(session, "TF_GetAllRegisteredKernels")  # 1.10

    def ops(self) -> "dict[str, Any]":
        listed = proto("op_def").OpList.FromString(self._call("TF_GetAllOpList"))
        return {op.name: op for op in listed.op}

    def kernels(self) -> "collections.Counter[bytes]":
        listed = self._call("TF_GetAllRegisteredKernels") if self.lists_kernels else b""
        kernels = proto("kernel_def").KernelList.FromString(listed).kernel if listed else ()
        return collections.Counter(kernel.SerializeToString() for kernel in kernels)

    def _call(self, function: str) -> bytes:
        if self._session:
            return bytes(self._session.TF_GetBuffer(getattr(self._session, function)()))
        return _call_c_api(function, self._c_api)


def _call_c_api(name: str, libraries: "list[str]") -> bytes:
    """Call a function of the public C API that returns a TF_Buffer."""

    class Buffer(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("length", ctypes.c_size_t))

    if os.name == "nt":  # the request names an import library, and the DLL is beside it
        libraries = glob.glob(glob.escape(libraries[0].partition(".dll.if")[0]) + ".dll")
    function = next(getattr(lib, name) for lib in map(ctypes.CDLL, libraries) if hasattr(lib, name))
    function.restype = ctypes.POINTER(Buffer)
    status = ctypes.CDLL(libraries[0]).TF_NewStatus
    status.restype = ctypes.c_void_p
    buffer = function(ctypes.c_void_p(status())).contents
    return ctypes.string_at(buffer.data, buffer.length)
