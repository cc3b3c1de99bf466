"""Load op libraries in order. Of one that is loaded alone, list the ops and kernels.

A library is a dict. Its "python" says how its functions will be made: by the generated "package",
by tf.load_op_library for a "bare" library, or not at all.
"""

import contextlib
import ctypes
import importlib
import os
import sys
from typing import Any

from . import generated_python, protocol
from .registry import Registry, proto


def main() -> None:
    tf = None if protocol.WITHOUT_TENSORFLOW else protocol.import_tensorflow()
    request = protocol.request()
    libraries, kept_denormals = request["libraries"], _keeps_denormals()
    if tf:
        registry, generate = Registry(request["c_api"]), generated_python.find_generator()
        known_ops, known_kernels = registry.ops(), registry.kernels()
        protocol.report(imported=True, known_ops=list(known_ops))
    try:
        for library in libraries:
            protocol.report(loading=library["name"], library_loaded=False)
            _load_cuda(library)
            # These may register ops too, which siblings can share.
            helpers = _load_dependencies(library) if len(libraries) == 1 else []
            shared_ops = registry.ops().keys() - known_ops.keys() if tf and helpers else set()
            if request.get("load_op_library"):
                generated_python.check_with(tf, library["path"])
            description = _load(library)
    except Exception as error:
        protocol.finish(error=str(error))
    if len(libraries) > 1:
        protocol.finish(done=True)
    protocol.report(
        description=description,
        shared_ops=sorted(shared_ops),
        flushes_denormals=kept_denormals and not _keeps_denormals(),
    )
    if not tf:
        if description and not _needs_tensorflow(description, helpers, request):
            protocol.report(done=True, **_described(description))
        protocol.finish()
    try:
        ops = registry.ops()
    except (importlib.import_module("google.protobuf.message").DecodeError, UnicodeError):
        protocol.finish(not_utf8=True)
    new_ops = [ops[name] for name in sorted(ops.keys() - known_ops.keys())]
    portable = description["ops"] if description else {}
    kernels = _kernels((registry.kernels() - known_kernels).elements(), portable)
    protocol.report(
        ops=[op.name for op in new_ops],
        kernels=kernels,
        lists_kernels=registry.lists_kernels,
        unknown_ops=sorted({kernel["op"] for kernel in kernels} - ops.keys()),
        definitions={op.name: portable.get(op.name) or _describe_op(op) for op in new_ops},
    )
    if library.get("python") and generate:
        generated_python.check(generate, new_ops, library)
    protocol.finish(done=True, lacks_generator=bool(library.get("python")) and not generate)


def _keeps_denormals() -> bool:
    return sys.float_info.min / 2 > 0


def _ours(module: str) -> Any:
    """Import on use what needs a later Python than 3.6."""
    return importlib.import_module("tf_build_ext." + module)


def _load_cuda(library: Any) -> None:
    for stub in library.get("driver_stubs", ()):
        ctypes.CDLL(stub)
    if library["cuda_libraries"]:
        load = _ours("_shared._cuda_libraries").load_cuda_libraries
        load(library["cuda_libraries"], library.get("cuda_library_dirs", ()))


def _load_dependencies(library: Any) -> "list[Any]":
    loaded = []
    # One may need a later one, so there are two passes.
    for name in library.get("dependencies", []) * 2:
        paths = (os.path.join(folder, name) for folder in library["search_path"])
        # If this fails, loading the library itself gives the error.
        with contextlib.suppress(OSError):
            loaded.append(ctypes.CDLL(next(filter(os.path.isfile, paths), name)))
    return loaded


def _load(library: Any) -> Any:
    """Return the description of its ops on the header."""
    # TF_LoadLibrary would skip an op whose name is taken. After a plain dlopen, TensorFlow names
    # that op and aborts, which the build reports.
    if os.name == "nt":
        loaded = ctypes.CDLL(library["path"], winmode=8)  # search as TensorFlow does
    else:
        loaded = ctypes.CDLL(library["path"])
    protocol.report(library_loaded=True)
    if library.get("is_pybind11"):
        _ours("_shipped._loader").load_python_module(library["name"], library["path"])
    return _ours("_shared._description").read_description(loaded)


def _needs_tensorflow(description: Any, helpers: Any, request: Any) -> bool:
    """Tell whether an op's name is doubtful, or a dependency may have ops of its own."""
    doubtful = {*request["tensorflow_ops"], *generated_python.IMPORTED_NAMES}
    return not doubtful.isdisjoint(description["ops"]) or any(
        hasattr(helper, symbol) for helper in helpers for symbol in ("tfop_run", "TF_NewStatus")
    )


def _described(description: Any) -> "dict[str, Any]":
    """Return what TensorFlow would list of a library on the header alone."""
    ops = description["ops"]
    kernels = (
        {
            "op": name,
            "device": kernel["device"],
            "constraints": {key: ["DT_" + dtype.upper()] for key, dtype in kernel["types"].items()},
        }
        for name, op in ops.items()
        for kernel in op["kernels"]
    )
    listed = {"ops": sorted(ops), "kernels": sorted(kernels, key=str), "definitions": ops}
    return {**listed, "lists_kernels": True, "unknown_ops": []}


def _kernels(serialized: Any, portable: Any) -> "list[Any]":
    name_of = proto("types").DataType.Name
    kernels = (
        {
            "op": kernel.op,
            "device": kernel.device_type,
            "constraints": {
                constraint.name: list(map(name_of, constraint.allowed_values.list.type))
                for constraint in kernel.constraint
            },
        }
        for kernel in map(proto("kernel_def").KernelDef.FromString, serialized)
        # A portable op's kernels for XLA's compiler only lead to its other kernels.
        if not (kernel.op in portable and kernel.device_type in ("XLA_CPU_JIT", "XLA_GPU_JIT"))
    )
    return sorted(kernels, key=str)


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
