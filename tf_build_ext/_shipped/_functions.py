"""An op's one function, which takes the tensors of any framework and returns the same kind."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .._shared._wrappers import names_of, parameter_name, wraps
from ._imports import when_imported

_FRAMEWORKS = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch", "keras": "Keras"}
# Types that leave a call to TensorFlow: its own tensors, NumPy's arrays and Python's values.
_usual_types: set[type] = set()
_frameworks: dict[type, str | None] = {}
replaced_packages: set[str] = set()  # by a later build from `load`


def function_with(
    signature: inspect.Signature, body: str, variables: Mapping[str, Any]
) -> Callable[..., Any]:
    """Compile a function, because binding a Signature in each call takes longer than a small op.

    In `body`, {arguments} is a dict of all parameters, and {passed} passes them on.
    """
    parameters = signature.parameters.values()
    defaults = {x.name: x.default for x in parameters if x.default is not x.empty}
    by_keyword = any(x.kind is x.KEYWORD_ONLY for x in parameters)
    names = list(signature.parameters)
    declared = ["*"] * by_keyword + [f"{x}=_defaults[{x!r}]" if x in defaults else x for x in names]
    body = body.format(
        arguments="{" + ", ".join(f"{x!r}: {x}" for x in names) + "}",
        passed=", ".join(f"{x}={x}" if by_keyword else x for x in names),
    )
    scope = {"_defaults": defaults, "__name__": __name__, **variables}
    return eval(f"lambda {', '.join(declared)}: {body}", scope)  # type: ignore[no-any-return]


class Function:
    """One of an op's two functions. `public` is what the package shows."""

    result: Callable[[Sequence[Any]], Any]  # what a portable op's returns, given all the outputs

    def __init__(
        self, package: str, op: str, inputs: Mapping[str, bool], original: Any, portable: Any = None
    ) -> None:
        """`inputs` says which parameters are lists of tensors. `original` is TensorFlow's function.

        `portable` is the Op, and None for a classic one.
        """
        self.op, self.portable, self._inputs, self._original = op, portable, inputs, original
        self.package, self.name = package, original.__qualname__
        self.is_raw = self.name != self.name.lower()
        signature = inspect.signature(original)
        if self.is_raw:
            parameters = (x.replace(kind=x.KEYWORD_ONLY) for x in signature.parameters.values())
            signature = signature.replace(parameters=list(parameters))
        self.defaults = {name: x.default for name, x in signature.parameters.items()}
        self._calls: dict[tuple[type, ...], Any] = {}  # by the types of the inputs
        tests = (
            f"_are_usual({name})"
            if is_list
            else f"(_type({name}) is _eager or _type({name}) in _usual)"
            for name, is_list in inputs.items()
        )
        body = f"_tf({{passed}}) if {' and '.join(tests) or True} else _other({{arguments}})"
        # A look-up in a set is a percent of a small call, so TensorFlow's own type comes first.
        internal = getattr(sys.modules.get("tensorflow"), "__internal__", None)
        scope = {
            "_eager": getattr(internal, "EagerTensor", None),
            "_type": type,
            "_usual": _usual_types,
            "_are_usual": _are_usual,
        }
        # torch.compile can be told of a function, and not of a bound method.
        self.dispatch = lambda arguments: self._dispatch(arguments)
        made = function_with(signature, body, {**scope, "_tf": original, "_other": self.dispatch})
        self.public = wraps(original)(made)

    def _dispatch(self, arguments: dict[str, Any]) -> Any:
        types = tuple([type(arguments[name]) for name in self._inputs])
        call = self._calls.get(types)
        if call is None or self.package in replaced_packages:
            call = self._choose(arguments)
            if not any(self._inputs.values()):  # A list's type does not show its members'.
                self._calls[types] = call
        return call(self, arguments)

    def _choose(self, arguments: dict[str, Any]) -> Callable[[Function, dict[str, Any]], Any]:
        found = {
            _frameworks.get(type(member)) or _classify(member)
            for name, is_list in self._inputs.items()
            for member in _members(arguments[name], is_list)
        } - {None}
        if found <= {"tensorflow"}:
            return lambda function, arguments: function._original(**arguments)
        # TensorFlow's calls are routed to the new code. Another framework's would run the old.
        if self.package in replaced_packages:
            raise TypeError(
                f"That function of {self.op} is of a build that a later load has replaced. Take "
                "it from the module that the last load returned."
            )
        if "keras" in found:
            return _adapter("keras").call  # type: ignore[no-any-return]
        shown = " and ".join(sorted(_FRAMEWORKS[str(name)] for name in found))
        if len(found) > 1:
            raise TypeError(f"{self.op} got tensors of {shown}. Convert them to one framework's.")
        if self.portable is None:
            raise TypeError(
                f"{shown} cannot run {self.op}, because it is not on <tf_build_ext/op.h>. Pass "
                "TensorFlow's tensors, or NumPy's arrays."
            )
        return _adapter(found.pop()).call  # type: ignore[no-any-return]


def _members(value: Any, is_list: bool) -> Sequence[Any]:
    return value if is_list and isinstance(value, list | tuple) else (value,)


def _are_usual(tensors: Any) -> bool:
    return _usual_types.issuperset(map(type, _members(tensors, is_list=True)))


def _classify(value: Any) -> str | None:
    """Return the framework of a tensor or a variable. Keras stands for its symbolic tensors."""
    jax, torch, keras, tf = map(sys.modules.get, ("jax", "torch", "keras", "tensorflow"))
    # Keras 2 has neither of its two types under these names.
    if keras and isinstance(value, getattr(keras, "Variable", ())):
        framework = keras.backend.backend()
    elif keras and isinstance(value, getattr(keras, "KerasTensor", ())):
        framework = "keras"
    elif jax and isinstance(value, jax.Array):
        framework = "jax"
    elif torch and isinstance(value, torch.Tensor):
        framework = "torch"
    else:
        framework = "tensorflow" if tf and tf.is_tensor(value) else None
    _frameworks[type(value)] = framework = framework if framework in _FRAMEWORKS else None
    if framework in (None, "tensorflow"):
        _usual_types.add(type(value))
    return framework


@functools.cache
def _adapter(framework: str) -> Any:
    return importlib.import_module(f"._{framework}", __package__)


def serve_classic_ops(package: str, definitions: Iterable[Any], names: dict[str, Any]) -> None:
    """Replace TensorFlow's functions in `names`, given the ops' OpDefs."""
    functions = []
    for op in definitions:
        inputs = {
            parameter_name(x.name): bool(x.number_attr or x.type_list_attr) for x in op.input_arg
        }
        for name in names_of(op.name, names):
            functions.append(Function(package, op.name, inputs, names[name]))
            names[name] = functions[-1].public
    announce(functions)


def announce(functions: Sequence[Function]) -> None:
    """Register the ops with each framework, whose saved models may name them before any call."""
    portable = [function for function in functions if function.portable]
    when_imported("keras", lambda: _adapter("keras").register(functions))
    if portable:
        when_imported("jax", lambda: _adapter("jax").register(portable))
        when_imported("torch", lambda: _adapter("torch").register(portable))
        when_imported("torch._dynamo", lambda: _adapter("torch").prepare_compiler(portable))
