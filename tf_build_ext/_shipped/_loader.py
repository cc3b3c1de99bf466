"""Load the library that fits the running TensorFlow, or one that needs none."""

from __future__ import annotations

import ctypes
import functools
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from .._shared._absl import absl_mismatch, with_running_absl
from .._shared._manifest import built_for, fits, read_manifest
from .._shared._remedies import install_command, load_error_remedy, rebuild_command
from .._shared._wrappers import op_functions, wrap_registered_ops
from ._functions import serve_classic_ops


def load_package(name: str, folder: str, load: Callable[..., Any] | None = None) -> dict[str, Any]:
    """Load the right library of the generated package in `folder`, and return its public names.

    `load` replaces `load_library`.
    """
    _require_files(name, folder)
    manifest = read_manifest(name, folder)
    try:
        import tensorflow as tf

        version, abi = tf.__version__, tf.sysconfig.CXX11_ABI_FLAG
    except (ModuleNotFoundError, AttributeError) as error:
        # An uninstall can leave a folder that imports as an empty package.
        if isinstance(error, ImportError) and error.name != "tensorflow":
            raise
        return _load_without_tensorflow(name, folder, manifest)

    libraries = [library for library in manifest["libraries"] if fits(library, version, abi)]
    if not libraries:
        raise ImportError(
            f"{name} was built for TensorFlow {built_for(manifest, abi)}, but this is "
            f"TensorFlow {version}.\n"
            f"Rebuild it for this TensorFlow:\n  {rebuild_command(manifest)}\n"
            f"or install the TensorFlow that it was built for:\n  {install_command(manifest)}",
            name=name,
        )
    libraries = with_running_absl(libraries)
    library, path = _choose(name, folder, manifest, libraries, lambda: _can_use_cuda(tf, libraries))
    return {**(load or load_library)(name, manifest, library, path), "library_path": path}


def _can_use_cuda(tf: Any, libraries: Sequence[Any]) -> bool:
    """JAX or PyTorch may use a GPU where TensorFlow cannot."""
    others = (name in sys.modules or importlib.util.find_spec(name) for name in ("jax", "torch"))
    return tf.test.is_built_with_cuda() or (all(map(_stands_alone, libraries)) and any(others))


def _stands_alone(library: Any) -> bool:
    """Tell whether all its ops are on <tf_build_ext/op.h>, so that it needs no TensorFlow."""
    return bool(library["ops"]) and set(library["ops"]) == set(library.get("portable_ops", ()))


def _choose(
    name: str, folder: str, manifest: Any, libraries: Any, can_use_cuda: Callable[[], bool]
) -> tuple[Any, str]:
    library = libraries[0]
    if manifest["wants_cuda"] or any(other["cuda"] for other in libraries):
        from ._cuda import choose_library

        library = choose_library(name, manifest, libraries, can_use_cuda())
    if library["python"] not in (None, sys.implementation.cache_tag):
        raise ImportError(
            f"{name} was built for {library['python']}, but this is "
            f"{sys.implementation.cache_tag}.\nRebuild it:\n  {rebuild_command(manifest)}",
            name=name,
        )
    # TensorFlow identifies a library by the spelling of its path, so this uses the usual one.
    path = os.path.join(os.path.dirname(folder), library["file"])
    if not os.path.isfile(path):
        raise ImportError(f"{name} lacks its library, {path}.\nReinstall or rebuild it.", name=name)
    return library, path


def _load_without_tensorflow(name: str, folder: str, manifest: Any) -> dict[str, Any]:
    cause = ""
    if libraries := list(filter(_stands_alone, manifest["libraries"])):
        from ._frameworks import serve_portable_ops

        library, path = _choose(name, folder, manifest, libraries, lambda: True)
        names = {"library_path": path}
        try:
            serve_portable_ops(name, path, library["portable_ops"], names)
            return names | _bindings(name, library, path)
        except OSError as error:  # It may use TensorFlow's own headers too.
            cause = f" Without it: {error}"
    raise ImportError(
        f"{name} needs TensorFlow {built_for(manifest)}, and none is installed.{cause}\n"
        f"Install it:\n  {install_command(manifest)}",
        name=name,
    ) from None


def load_library(name: str, manifest: Any, library: Any, path: str) -> dict[str, Any]:
    import tensorflow as tf

    shared = set(library.get("shared_ops", ()))
    ops = library["ops"]
    _refuse_taken_ops(name, [op for op in ops if op not in shared], path, _stands_alone(library))
    try:
        module = tf.load_op_library(path)
    except tf.errors.OpError as error:
        remedy = load_error_remedy(str(error)) or f"Rebuild it:\n  {rebuild_command(manifest)}"
        raise ImportError(
            f"{name} was built for TensorFlow {library['tensorflow']['version']} and does not "
            f"load in this installation of {tf.__version__}: {error}\n"
            f"{absl_mismatch(library)}{remedy}",
            name=name,
        ) from None
    except (SyntaxError, ValueError):  # it has loaded, but TensorFlow's wrappers are not valid
        module = ModuleType(name)
    if library.get("portable_ops"):
        ctypes.CDLL(path).tfop_register()  # It may have been loaded before TensorFlow was.
    names = op_functions(module, name, ops) or op_functions(
        wrap_registered_ops(name, ops), name, ops
    )
    portable = library.get("portable_ops", {})
    if classic := [op for op in ops if op not in portable]:
        serve_classic_ops(name, map(tf.Graph().op_def_for_type, classic), names)
    if portable:
        from ._frameworks import serve_portable_ops
        from ._portable import complete_ops

        complete_ops(name, path, portable, names)
        serve_portable_ops(name, path, portable, names)
    return names | _bindings(name, library, path)


def _bindings(name: str, library: Any, path: str) -> dict[str, Any]:
    bound = vars(load_python_module(name, path)) if library["python"] else {}
    return {key: value for key, value in bound.items() if not key.startswith("__")}


def _require_files(name: str, folder: str) -> None:
    """Explain a package whose Python code was found somewhere that its other files are not."""
    if getattr(sys, "frozen", False) and not os.path.isfile(os.path.join(folder, "manifest.json")):
        raise ImportError(
            f"{name} was frozen without its manifest.json and its libraries.\nInstall its project "
            "with pip before running PyInstaller, or pass --additional-hooks-dir with the folder "
            f"of {name}. With another tool, add them as data files.",
            name=name,
        )
    if not os.path.isdir(folder):
        raise ImportError(
            f"{name} is in a zip archive ({folder}), from which no library can be loaded.\n"
            "Unpack the archive, or install it with pip.",
            name=name,
        )


def _refuse_taken_ops(name: str, ops: Sequence[str], path: str, uses_op_header: bool) -> None:
    """Refuse an op whose name is registered already.

    TensorFlow would keep the first definition, add this library's kernels to it, and fail on a
    call.
    """
    import tensorflow as tf

    taken = list(filter(functools.partial(is_registered, tf.Graph()), ops))
    if not taken or _is_own(path, uses_op_header):
        return
    # This uses vars(), because getattr would make lazy modules import themselves.
    owners = (
        f"{key} ({vars(module)['library_path']})"
        for key, module in list(sys.modules.items())
        if type(module) is ModuleType
        and {"library_path", taken[0].replace(">", "_")} <= vars(module).keys()
    )
    other = "TensorFlow" if hasattr(tf.raw_ops, taken[0]) else "a library from tf.load_op_library"
    raise ImportError(
        f"{name} registers the op {taken[0]}, which {next(owners, other)} has already.\n"
        "TensorFlow cannot unregister an op. If that is an earlier build of the same code, restart "
        "Python. Otherwise import just one of them, or rename an op.",
        name=name,
    )


def _is_own(path: str, uses_op_header: bool) -> bool:
    """Tell whether it is this library, or a copy of it, that has registered its ops."""
    if not uses_op_header:
        return is_loaded(path)
    from .._shared._description import read_description

    state = read_description(load_unregistered(path))["runtimes"]["tensorflow"]
    return bool(state["is_registered"] or state["is_second_copy"])


def load_unregistered(path: str) -> ctypes.CDLL:
    """Load a library on the header alone, without telling TensorFlow of its ops."""
    os.environ["_TFOP_DEFER"] = path
    try:
        return ctypes.CDLL(path)
    finally:
        os.environ.pop("_TFOP_DEFER", None)


def is_registered(graph: Any, op: str) -> bool:
    try:
        return bool(graph.op_def_for_type(op))
    except Exception:  # TensorFlow 2.15 to 2.22 raise a plain RuntimeError, and promise no type
        return False


def is_loaded(path: str) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.GetModuleHandleW(path))
    try:
        ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def load_python_module(name: str, path: str) -> ModuleType:
    """Import a library as the pybind11 module that it also is."""
    # Python calls PyInit_<last part>. The full name must not be the generated package's own.
    inner = f"{name}.{name.rpartition('.')[2]}"
    if inner not in sys.modules:
        loader = importlib.machinery.ExtensionFileLoader(inner, path)
        spec = importlib.machinery.ModuleSpec(inner, loader, origin=path)
        module = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        sys.modules[inner] = module
    return sys.modules[inner]
