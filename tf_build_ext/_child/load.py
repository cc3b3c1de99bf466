"""Load an op library and list the ops and kernels that it registers."""

import collections
import ctypes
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

    def registered_kernels() -> "collections.Counter[bytes]":
        listed = api.TF_GetBuffer(api.TF_GetAllRegisteredKernels())
        kernels = kernel_defs.KernelList.FromString(listed).kernel
        return collections.Counter(kernel.SerializeToString() for kernel in kernels)

    before = registered_kernels()
    protocol.report(imported=True)
    try:
        ops = op_defs.OpList.FromString(_load(api, request)).op
    except Exception as error:
        protocol.finish(error=str(error))
    added = map(kernel_defs.KernelDef.FromString, (registered_kernels() - before).elements())
    protocol.finish(
        ops=sorted(op.name for op in ops),
        kernels=sorted((_describe(kernel, types) for kernel in added), key=str),
    )


def _load(api: Any, request: "dict[str, Any]") -> Any:
    loader = runpy.run_path(request["loader"])
    for stub in request.get("driver_stubs", ()):
        ctypes.CDLL(stub)
    loader["load_cuda_libraries"](request["cuda_libraries"], request.get("cuda_library_dirs", ()))
    ops = api.TF_GetOpList(api.TF_LoadLibrary(request["library"]))
    if request.get("python_module"):
        loader["load_python_module"](request["python_module"], request["library"])
    return ops


def _describe(kernel: Any, types: Any) -> "dict[str, object]":
    constraints = {
        each.name: [types.DataType.Name(code) for code in each.allowed_values.list.type]
        for each in kernel.constraint
    }
    return {"op": kernel.op, "device": kernel.device_type, "constraints": constraints}


if __name__ == "__main__":
    main()
