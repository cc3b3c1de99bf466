"""Load an op library and list the ops and kernels that it registers."""

import collections
import contextlib
import ctypes
import glob
import hashlib
import importlib
import os
import sys
from typing import Any

from . import protocol


def main() -> None:
    protocol.import_tensorflow()
    op_defs, kernel_defs, types = (
        importlib.import_module(f"tensorflow.core.framework.{name}_pb2")
        for name in ("op_def", "kernel_def", "types")
    )
    session = _private("client.pywrap_tf_session", "pywrap_tensorflow", has="TF_GetAllOpList")
    request = protocol.request()

    def call(function: str) -> bytes:
        if session:
            return bytes(session.TF_GetBuffer(getattr(session, function)()))
        return _call_c_api(function, request["c_api"])

    def registered_ops() -> "dict[str, Any]":
        return {op.name: op for op in op_defs.OpList.FromString(call("TF_GetAllOpList")).op}

    def registered_kernels() -> "collections.Counter[bytes]":
        listed = call("TF_GetAllRegisteredKernels") if lists_kernels else b""
        kernels = kernel_defs.KernelList.FromString(listed).kernel if listed else ()
        return collections.Counter(kernel.SerializeToString() for kernel in kernels)

    lists_kernels = not session or hasattr(session, "TF_GetAllRegisteredKernels")  # from 1.10 on
    known_ops, known_kernels = registered_ops(), registered_kernels()
    protocol.report(imported=True, known_ops=list(known_ops))
    kept_denormals = _keeps_denormals()
    try:
        shared_ops = registered_ops() if _load_dependencies(request) else known_ops
        description = _load(request)
    except Exception as error:
        protocol.finish(error=str(error))
    try:
        ops = registered_ops()
    except (importlib.import_module("google.protobuf.message").DecodeError, UnicodeError):
        protocol.finish(not_utf8=True)
    new_ops = op_defs.OpList(op=[ops[name] for name in sorted(ops.keys() - known_ops.keys())])
    added = (registered_kernels() - known_kernels).elements()
    # A portable op's kernels for XLA's compiler only lead to its other kernels.
    portable = description["ops"] if description else {}
    for_xla = {(op, f"XLA_{device}_JIT") for op in portable for device in ("CPU", "GPU")}
    kernels = list(map(kernel_defs.KernelDef.FromString, added))
    kernels = [kernel for kernel in kernels if (kernel.op, kernel.device_type) not in for_xla]
    protocol.finish(
        shared_ops=sorted(shared_ops.keys() - known_ops.keys()),
        ops=[op.name for op in new_ops.op],
        kernels=sorted((_describe_kernel(kernel, types) for kernel in kernels), key=str),
        lists_kernels=lists_kernels,
        unknown_ops=sorted({kernel.op for kernel in kernels} - ops.keys()),
        definitions={op.name: portable.get(op.name) or _describe_op(op) for op in new_ops.op},
        description=description,
        definitions_digest=hashlib.sha256(new_ops.SerializeToString()).hexdigest(),
        flushes_denormals=kept_denormals and not _keeps_denormals(),
    )


def _keeps_denormals() -> bool:
    return sys.float_info.min / 2 > 0


def _private(*names: str, has: str) -> Any:
    """Return the first of these private modules that has a function. Before 2.2 they were one."""
    for name in names:
        with contextlib.suppress(ImportError):
            module = importlib.import_module("tensorflow.python." + name)
            if hasattr(module, has):
                return module
    if protocol.IS_LIGHT:
        raise ImportError(names[0])
    return None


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


def _load_dependencies(request: "dict[str, Any]") -> bool:
    """Return whether any of them is the project's own, and so may have registered ops."""
    for stub in request.get("driver_stubs", ()):
        ctypes.CDLL(stub)
    if request["cuda_libraries"]:
        load = importlib.import_module("tf_build_ext._shared._cuda_libraries").load_cuda_libraries
        load(request["cuda_libraries"], request.get("cuda_library_dirs", ()))
    for name in request.get("dependencies", ()):
        # If this fails, loading the library itself gives the error.
        with contextlib.suppress(OSError):
            ctypes.CDLL(name)
    return bool(request.get("dependencies"))


def _load(request: "dict[str, Any]") -> Any:
    """Return the description of its ops on the header."""
    # TF_LoadLibrary would skip an op whose name is taken. After a plain dlopen, TensorFlow names
    # that op and aborts, which the build reports.
    if os.name == "nt":
        library = ctypes.CDLL(request["library"], winmode=8)  # search as TensorFlow does
    else:
        library = ctypes.CDLL(request["library"])
    protocol.report(library_loaded=True)
    if request.get("python_module"):
        load = importlib.import_module("tf_build_ext._shipped._loader").load_python_module
        load(request["python_module"], request["library"])
    return importlib.import_module("tf_build_ext._shared._description").read_description(library)


def _describe_kernel(kernel: Any, types: Any) -> "dict[str, object]":
    constraints = {
        constraint.name: [types.DataType.Name(code) for code in constraint.allowed_values.list.type]
        for constraint in kernel.constraint
    }
    return {"op": kernel.op, "device": kernel.device_type, "constraints": constraints}


def _describe_op(op: Any) -> "dict[str, object]":
    """Describe a classic op with the keys of the header's description that a stub file needs."""
    inferred = {n for i in op.input_arg for n in (i.type_attr, i.number_attr, i.type_list_attr)}
    lines = [f"  {x.name}: {x.description}" for x in (*op.input_arg, *op.attr) if x.description]
    paragraphs = [op.summary, op.description, "\n".join(["Args:", *lines]) if lines else ""]
    return {
        "doc": "\n\n".join(filter(None, paragraphs)),
        "inputs": [{"name": x.name} for x in op.input_arg],
        "outputs": [{"is_list": bool(x.number_attr or x.type_list_attr)} for x in op.output_arg],
        "attrs": [
            {"name": x.name, "kind": x.type, "is_inferred": x.name in inferred, **_default(x)}
            for x in op.attr
        ],
    }


def _default(attr: Any) -> "dict[str, object]":
    value = attr.default_value
    plain = {"int": value.i, "float": float(f"{value.f:.7g}"), "bool": value.b}
    plain["string"] = value.s.decode("utf-8", "surrogateescape")
    return {"default": plain.get(attr.type)} if attr.HasField("default_value") else {}
