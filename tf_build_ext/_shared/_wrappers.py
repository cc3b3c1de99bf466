"""The Python functions that TensorFlow generates for ops."""

from __future__ import annotations

import functools
import keyword
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any


def op_functions(module: ModuleType, package: str, ops: Sequence[str]) -> dict[str, Any]:
    """Return the functions and result types in TensorFlow's module, renamed into the package.

    pickle stores them by module and name, and TensorFlow names its module after a hash.
    """
    import tensorflow as tf

    from ._defaults import with_right_defaults

    functions, graph = {}, tf.Graph()
    for name, value in vars(module).items():
        is_own = getattr(value, "__module__", None) in (module.__name__, package)
        if is_own and callable(value) and not name.endswith("_eager_fallback"):
            value.__module__, value.__qualname__ = package, public_name(name)
            functions[public_name(name)] = value
    for op in ops:
        for name in names_of(op, functions):
            functions[name] = with_right_defaults(functions[name], graph.op_def_for_type(op))
    return functions


def wraps(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Like functools.wraps, for an op's function."""

    def decorate(wrapper: Callable[..., Any]) -> Callable[..., Any]:
        # AutoGraph would look for the source of the wrapped function, and warn. do_not_convert
        # sets this too, and adds a wrapper that would slow each eager call.
        vars(wrapper)["autograph_info__"] = None
        return functools.wraps(function)(wrapper)

    return decorate


def names_of(op: str, functions: Mapping[str, Any]) -> list[str]:
    """Name an op's two functions, if it has any: the keyword-only one, and that in snake case."""
    raws = (name for name in (op.replace(">", "_"), f"{op}_") if name in functions)
    return [name for raw in raws for name in (raw, public_name(functions[raw].__name__))][:2]


def function_name(op: str) -> str:
    """Return an op's name in snake case, by TensorFlow's rule."""
    return re.sub(r">|(?<=[a-z])(?=[A-Z])|(?<=[^>])(?=[A-Z][a-z])", "_", op).lower()


def function_names(op: str) -> tuple[str, str]:
    """Name the two functions that a package has for an op."""
    return parameter_name(op.replace(">", "_")), public_name(function_name(op))


def public_name(function: str) -> str:
    """Rename the function of an op LibraryPath, which would hide the package's attribute."""
    return f"{function}_" if function == "library_path" else function


def parameter_name(name: str) -> str:
    """Return the parameter that TensorFlow generates for an input or an attr."""
    return f"{name}_" if keyword.iskeyword(name) or name in ("exec", "print") else name


def wrap_registered_ops(package: str, ops: Sequence[str]) -> ModuleType:
    """Generate the functions, where tf.load_op_library has not.

    It leaves them out if the library was loaded before, and fails on some doc texts.
    """
    module = ModuleType(f"{package}._generated")
    for op in ops:
        try:
            exec(_generate(op), vars(module))
        except (ImportError, AttributeError) as error:  # The generator is private, and may move.
            raise ImportError(
                f"{package} cannot make the functions of its ops with this TensorFlow: {error}\n"
                "Import it before anything else loads its library, or rebuild it with a later "
                "tf-build-ext.",
                name=package,
            ) from None
        except (SyntaxError, ValueError) as error:
            raise ImportError(
                f"{package}: TensorFlow generates invalid Python for the op {op}: "
                f"{getattr(error, 'msg', error)}\n"
                f"{(getattr(error, 'text', None) or '').strip()}".strip()
                + "\nRename the input, output or attribute. It cannot be a Python keyword, "
                "`name` or `ctx`.",
                name=package,
            ) from None
    sys.modules[module.__name__] = module
    return module


def _generate(name: str) -> Any:
    from tensorflow.core.framework import op_def_pb2
    from tensorflow.python.framework import _pywrap_python_op_gen, op_def_registry

    op_list = op_def_pb2.OpList(op=[op_def_registry.get(name)])
    (op,) = op_list.op
    op.summary = op.summary.replace('"', "'")  # TensorFlow pastes these into docstrings as they are
    for part in (op, *op.input_arg, *op.output_arg, *op.attr):
        part.description = part.description.replace('"', "'")
    return _pywrap_python_op_gen.GetPythonWrappers(op_list.SerializeToString())
