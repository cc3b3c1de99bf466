"""Run an op in TensorFlow: eagerly, in a graph, under XLA and under a gradient tape."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .._reloading import is_replaced
from .._shared._description import read_description
from .._shared._manifest import read_manifest
from .._shared._wrappers import names_of, parameter_name
from .._shipped._loader import load_unregistered
from .._util.errors import BuildError
from .in_runtimes import in_jax, in_litert, in_torch
from .memory import bytes_of, filling_heap
from .model import Array, Arrays, Case, Finding, Refusal, element, error_of
from .plain import Poison

Shapes = Sequence[Sequence[int | None] | None]


def generated_modules() -> list[ModuleType]:
    """Return those that have been imported, the latest first, unless `load` has replaced them."""
    modules = (module for module in list(sys.modules.values()) if type(module) is ModuleType)
    generated = (m for m in modules if {"library_path", "_load_package"} <= vars(m).keys())
    return [module for module in generated if not is_replaced(module.__name__)][::-1]


class TensorFlowRunner:
    """Only its methods import TensorFlow, because the process that names it may do without."""

    def __init__(self, names: Sequence[str]) -> None:
        """A name is that of a generated module, or of a module that imports some."""
        self._modules: dict[str, ModuleType] = {}
        self._importers: dict[str, str] = {}  # the name that led to each of those
        for name in names:
            try:
                importlib.import_module(name)
            except Exception as error:
                raise BuildError(f"{name} cannot be imported: {error}") from None
            found = generated_modules()
            own = [module for module in found if f"{module.__name__}.".startswith(f"{name}.")]
            self._modules |= {module.__name__: module for module in own or found}
            self._importers |= {module.__name__: name for module in own or found}
        self._tf: Any = sys.modules.get("tensorflow")
        # What this logs would otherwise be shown as part of the first crash.
        self._has_gpu = bool(self._tf and self._tf.config.list_physical_devices("GPU"))

    def describe(self) -> list[dict[str, Any]]:
        """Return each library's entry in the manifest, with its ops as the header has them."""
        return list(map(self._describe, self._modules.values()))

    def _describe(self, module: Any) -> dict[str, Any]:
        from .op_defs import describe_classic  # noqa: PLC0415

        path, graph = module.library_path, self._tf.Graph()
        entries = read_manifest(module.__name__, os.path.dirname(module.__file__))["libraries"]
        entry = next(entry for entry in entries if entry["file"] == os.path.basename(path))
        description = read_description(load_unregistered(path)) or {"ops": {}, "runtimes": {}}
        ops = {
            op: description["ops"].get(op)
            or describe_classic(graph.op_def_for_type(op), entry["kernels"])
            for op in entry["ops"]
            if names_of(op, vars(module))
        }
        for op in ops.values():  # A variable's new value is compared like an output.
            op["outputs"] += [{**x, "saved": True} for x in op["inputs"] if x["variable"]]
        return {
            **entry,
            "module": module.__name__,
            "path": path,
            "ops": {
                name: {**op, "module": module.__name__, **self._how_to_call(module, name)}
                for name, op in ops.items()
            },
            "runtimes": description["runtimes"],
            "has_gpu": self._has_gpu,
        }

    def _how_to_call(self, module: ModuleType, op: str) -> dict[str, Any]:
        """Return the imports and the expression that give a test the op's function."""
        function, importer = names_of(op, vars(module))[1], self._importers[module.__name__]
        imports = [f"from {module.__name__} import {function}"]
        if importer == module.__name__:
            return {"imports": imports, "function": function}
        # The name of a module from `load` is that of one build, which no edit would correct.
        for name, value in vars(sys.modules[importer]).items():
            if value is module or value is vars(module)[function]:
                expression = f"{name}.{function}" if value is module else name
                return {"imports": [f"from {importer} import {name}"], "function": expression}
        # The importer may register the gradient.
        return {"imports": [f"import {importer}", *imports], "function": function}

    def run(self, case: Case, poison: Poison = Poison(), mode: str = "eager") -> list[Array]:  # noqa: B008
        """`mode` is eager, graph or xla."""
        function, inputs = self._function(case), self._constants(case.inputs)
        with self._calling(case):
            given_inputs = self._with_variables(case, inputs)
            if mode != "eager":
                traced = self._tf.function(function, autograph=False, jit_compile=mode == "xla")
                function = traced.get_concrete_function(
                    *given_inputs
                )  # It never warns of retracing.
            with filling_heap(poison.of("heap")):
                outputs = _arrays(function(*given_inputs))
        for name, given, now in zip(
            case.names("inputs"), case.inputs, _arrays(inputs), strict=True
        ):
            if given.dtype != object and (changed := bytes_of(given) != bytes_of(now)).any():
                where = element(name, given.shape, int(changed.any(1).argmax()))
                raise Finding("does not change its inputs", f"It changed {where}.")
        return outputs

    def run_in(self, runtime: str, case: Case) -> Arrays:
        """Call the same function with another runtime's tensors, or convert it for LiteRT."""
        function, library = self._function(case), self._modules[case.op["module"]].library_path
        try:
            if runtime == "LiteRT":
                return in_litert(function, case.inputs, library)
            return (in_jax if runtime == "JAX" else in_torch)(function, case.inputs)
        except (RuntimeError, TypeError, ValueError) as error:
            raise Refusal(str(error)) from None

    def static_shapes(self, case: Case, shapes: Shapes) -> Shapes:
        tf = self._tf
        with tf.Graph().as_default(), self._calling(case):
            dtypes = (tf.as_dtype(given.dtype) for given in case.inputs)
            outputs = self._function(case)(*map(tf.compat.v1.placeholder, dtypes, shapes))
        return [None if x.shape.rank is None else x.shape.as_list() for x in outputs]

    def derivative(self, case: Case, weights: Sequence[Arrays]) -> list[Array | None]:
        """Return the outputs, or with each list of weights, the gradient of what came before.

        A gradient is taken for the inputs and all earlier weights. It is None where there is none.
        """
        function, values = self._function(case), list(case.inputs)
        for upstream in weights:
            function = functools.partial(self._gradient, function, len(values))
            values += upstream
        with self._calling(case):
            return _arrays(function(*self._constants(values)))

    def _gradient(self, function: Callable[..., Any], count: int, *values: Any) -> list[Any]:
        tf, sources = self._tf, list(filter(_is_differentiable, values[:count]))
        with tf.GradientTape() as tape:
            tape.watch(sources)
            pairs = zip(function(*values[:count]), values[count:], strict=True)
        pairs_used = [(output, weight) for output, weight in pairs if _is_differentiable(output)]
        outputs, upstream = ([pair[i] for pair in pairs_used] for i in (0, 1))
        found = iter(tape.gradient(outputs, sources, upstream) if outputs else ())
        gradients = (next(found, None) if _is_differentiable(x) else None for x in values[:count])
        return [x if x is None else tf.convert_to_tensor(x) for x in gradients]

    def _constants(self, arrays: Arrays) -> list[Any]:
        # TensorFlow may use an array's own memory, which a wrong kernel would then change.
        return [self._tf.constant(array.copy(), self._tf.as_dtype(array.dtype)) for array in arrays]

    def _with_variables(self, case: Case, inputs: Sequence[Any]) -> list[Any]:
        return [
            self._tf.Variable(x, shape=x.shape)
            if argument["variable"] and not hasattr(x, "handle")
            else x
            for argument, x in zip(case.arguments("inputs"), inputs, strict=True)
        ]

    def _function(self, case: Case) -> Callable[..., list[Any]]:
        from .op_defs import from_json  # noqa: PLC0415

        names = vars(self._modules[case.op["module"]])
        function = names[names_of(case.op["name"], names)[0]]
        given = (attr for attr in case.op["attrs"] if not attr["is_inferred"])
        attrs = {attr["name"]: from_json(attr["kind"], case.attrs[attr["name"]]) for attr in given}

        def call(*inputs: Any) -> list[Any]:
            arguments = case.by_name("inputs", self._with_variables(case, inputs)) | attrs
            result = function(**{parameter_name(name): x for name, x in arguments.items()})
            outputs = (x for x in self._tf.nest.flatten(result) if hasattr(x, "dtype"))
            variables = (arguments[x["name"]] for x in case.op["inputs"] if x["variable"])
            return [*outputs, *(variable.read_value() for variable in variables)]

        return call

    @contextlib.contextmanager
    def _calling(self, case: Case) -> Iterator[None]:
        try:
            with self._tf.device(f"{case.device}:0"):
                yield
        except self._tf.errors.OpError as error:
            raise error_of(error.error_code, _without_node(error.message)) from None
        except (TypeError, ValueError) as error:
            raise Refusal(_without_node(str(error))) from None
        except LookupError as error:
            raise NoGradient(str(error)) from None


class NoGradient(Refusal):
    pass


def _is_differentiable(tensor: Any) -> bool:
    return tensor is not None and bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def _arrays(tensors: Sequence[Any]) -> list[Any]:
    return [x if x is None else np.asarray(x.numpy(), x.dtype.as_numpy_dtype) for x in tensors]


def _without_node(message: str) -> str:
    """Drop the stack of a graph's error, and the name of an eager call's function."""
    paragraphs = [
        text
        for text in message.split("\n\n")
        if not text.startswith(("Graph", "Detected", "  File"))
    ]
    return "\n".join(paragraphs).rpartition("}} ")[2].partition(" [Op:")[0].strip()
