"""Run the Python that TensorFlow generates for ops. It is not valid for every definition."""

import builtins
import importlib
import types
from typing import Any

from . import protocol
from .registry import private, proto

# The functions of these ops hide a name that the generated code imports.
IMPORTED_NAMES = ("Annotated", "Any", "Collections", "List", "TfExport", "TypeVar")


class _StandIn:
    """Any module or decorator of TensorFlow's. Importing the real ones would take a second."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (args and isinstance(args[0], types.FunctionType)):
            return self
        vars(args[0])["_tf_type_based_dispatcher"] = self
        return args[0]


def _import(name: str, *args: Any) -> Any:
    return _StandIn() if name.startswith("tensorflow") else __import__(name, *args)


def find_generator() -> Any:
    modules = ("framework._pywrap_python_op_gen", "_pywrap_python_op_gen", "pywrap_tensorflow")
    return getattr(private(*modules, has="GetPythonWrappers"), "GetPythonWrappers", None)


def check(generate: Any, ops: Any, library: Any) -> None:
    code = generate(proto("op_def").OpList(op=ops).SerializeToString())
    try:
        exec(code, {"__builtins__": {**vars(builtins), "__import__": _import}})
    except Exception as error:
        # The real modules decide. After these two errors, a package's loader repairs the docs.
        if library["python"] == "package" and isinstance(error, (SyntaxError, ValueError)):
            wrappers = importlib.import_module("tf_build_ext._shared._wrappers")
            _run(wrappers.wrap_registered_ops, library["name"], [op.name for op in ops])
        else:
            _run(exec, code, {})


def check_with(tf: Any, path: str) -> None:
    """This needs no private module, but has to come before any other load of the library."""
    _run(tf.load_op_library, path)
    protocol.finish(done=True)


def _run(function: Any, *arguments: object) -> None:
    try:
        function(*arguments)
    except ImportError as error:
        protocol.finish(import_error=str(error))
    except Exception as error:
        line = (getattr(error, "text", None) or "").strip()
        protocol.finish(exception=f"{type(error).__name__}: {error}\n{line}".strip())
