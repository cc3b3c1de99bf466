"""Load an op library and list the ops and kernels that it registers."""

import collections
import ctypes
import os
import runpy
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import protocol
else:
    import protocol


def main() -> None:
    request = protocol.request()
    api, op_defs, kernel_defs, types = protocol.import_tensorflow(
        request["light"],
        "python.client.pywrap_tf_session",
        "core.framework.op_def_pb2",
        "core.framework.kernel_def_pb2",
        "core.framework.types_pb2",
    )

    def registered_ops() -> "dict[str, Any]":
        listed = op_defs.OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList()))
        return {op.name: op for op in listed.op}

    def registered_kernels() -> "collections.Counter[bytes]":
        listed = api.TF_GetBuffer(api.TF_GetAllRegisteredKernels())
        kernels = kernel_defs.KernelList.FromString(listed).kernel
        return collections.Counter(kernel.SerializeToString() for kernel in kernels)

    known_ops, known_kernels = registered_ops(), registered_kernels()
    protocol.report(imported=True, known_ops=list(known_ops))
    try:
        _load(request)
    except Exception as error:
        protocol.finish(error=str(error))
    ops = registered_ops()
    added = list(
        map(kernel_defs.KernelDef.FromString, (registered_kernels() - known_kernels).elements())
    )
    protocol.finish(
        ops=sorted(ops.keys() - known_ops.keys()),
        kernels=sorted((_describe(kernel, types) for kernel in added), key=str),
        unknown_ops=sorted({kernel.op for kernel in added} - ops.keys()),
    )


def _load(request: "dict[str, Any]") -> None:
    loader = runpy.run_path(request["loader"])
    for stub in request.get("driver_stubs", ()):
        ctypes.CDLL(stub)
    loader["load_cuda_libraries"](request["cuda_libraries"], request.get("cuda_library_dirs", ()))
    # Not through TF_LoadLibrary, which passes over an op whose name is taken. This way TensorFlow
    # names that op, and ends the process.
    if os.name == "nt":
        ctypes.CDLL(request["library"], winmode=8)  # search as TensorFlow does
    else:
        ctypes.CDLL(request["library"])
    if request.get("python_module"):
        loader["load_python_module"](request["python_module"], request["library"])


def _describe(kernel: Any, types: Any) -> "dict[str, object]":
    constraints = {
        each.name: [types.DataType.Name(code) for code in each.allowed_values.list.type]
        for each in kernel.constraint
    }
    return {"op": kernel.op, "device": kernel.device_type, "constraints": constraints}


if __name__ == "__main__":
    main()
