"""An op in PyTorch: an operator in torch.ops, with its shapes and its gradient."""

from __future__ import annotations

import functools
import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.autograd import forward_ad

from ._node import Groups, Node, Spec, flat, groups_of, node_for, node_of_dtypes, values_of
from ._op import Op, unwrapped
from ._torch_func import Transformable, is_transforming, refuse_forward_mode
from ._torch_kernel import Kernel

_MAX_KERNELS = 256
# A tracer, a mode or a transformation adds a key to those of its thread. PyTorch has no public way
# to ask for all of them.
_thread_keys = torch._C._dispatch_tls_local_include_set
_UNUSUAL_KEYS = ~(
    torch.DispatchKeySet(torch.DispatchKey.BackendSelect)
    .add(torch.DispatchKey.ADInplaceOrView)
    .raw_repr()
)


def register(functions: Sequence[Any]) -> None:
    for function in functions:
        if function.portable.runs_in("PyTorch"):
            _operator(function.portable)


def prepare_compiler(functions: Sequence[Any]) -> None:
    # torch.compile then calls a function to find its operator, and does not read its code.
    torch.compiler.allow_in_graph([x for each in functions for x in (each.public, each.dispatch)])
    # Its cache on disk has the outputs' shapes and dtypes, which another build may change.
    library = Path(functions[0].portable.library._name).read_bytes()
    torch.compiler.config.cache_key_tag += hashlib.sha256(library).hexdigest()[:16]


def call(function: Any, arguments: dict[str, Any]) -> Any:
    op = function.portable
    inputs = [arguments[name] for name in op.parameters]
    outputs = _operator(op).call(inputs, op.attrs_json(arguments, function.defaults))
    return function.result(outputs)


class _Operator:
    """It takes the op's inputs and then the JSON of its attrs, and returns all of its outputs.

    Its overload `no_grad` spares a plain eager call the dispatcher's way through autograd, which
    takes longer than a small op. A graph that recorded it would lose the gradient.
    """

    def __init__(self, op: Op) -> None:
        op.require("PyTorch")
        self._op, self._input_count, self._is_single = op, len(op.inputs), len(op.outputs) == 1
        self._has_lists = "[]" in "".join(map(_type_of, (*op.inputs, *op.outputs)))
        self._takes_just_tensors = all(_type_of(x) == "Tensor" for x in op.inputs)
        self._kernels: dict[Any, Kernel] = {}
        namespace, name = op.package.replace(".", "_"), op.name.replace(">", "_")
        # PyTorch's parser has keywords of its own, so the parameters are numbered.
        inputs = [f"{_type_of(x)} input{index}" for index, x in enumerate(op.inputs)]
        outputs = ", ".join(map(_type_of, op.outputs))
        schema = f'({", ".join(inputs)}, str attrs="{{}}") -> ({outputs})'
        self._library = library = torch.library.Library(namespace, "FRAGMENT")
        for overload in (name, f"{name}.no_grad"):
            library.define(overload + schema, tags=[torch.Tag.pt2_compliant_tag])
            for device in ("CPU", "CUDA"):
                library.impl(overload, self._run, device)
            torch.library.register_fake(f"{namespace}::{overload}", self._fake, lib=library)
        overloads = getattr(getattr(torch.ops, namespace), name)
        self._default, self._no_grad = overloads.default, overloads.no_grad
        torch.library.register_autograd(
            self._default, self._backward, setup_context=self._save, lib=library
        )
        steps = {"forward": self._forward, "backward": self._backward}
        function: Any = type(name, (torch.autograd.Function,), steps)
        self._with_grad = self._default if self._has_lists else function.apply

    def call(self, inputs: Sequence[Any], attrs: str) -> Sequence[Any]:
        """Take a value for each input, and return one for each output."""
        op, overload = self._op, self._no_grad
        tensors = inputs if self._takes_just_tensors else flat(groups_of(op.inputs, inputs))
        for x in tensors:
            if not isinstance(x, torch.Tensor):
                return self.call(self._converted(inputs), attrs)
            if x.requires_grad:
                overload = self._with_grad
        if _thread_keys().raw_repr() & _UNUSUAL_KEYS:
            if is_transforming():
                node = self._node([*inputs, attrs])
                return values_of(
                    op.outputs, node.outputs(Transformable.apply(node, _run, *tensors))
                )
            overload = self._default
        # PyTorch would take the derivative to be zero. The private level only saves time.
        if getattr(forward_ad, "_current_level", 0) >= 0 and any(map(_is_dual, tensors)):
            refuse_forward_mode(op.name)
        return self._unpacked(overload(*inputs, attrs))

    def _tensors(self, values: Sequence[Any]) -> Sequence[Any]:
        if self._has_lists:
            return [
                x
                for value in values
                for x in (value if isinstance(value, list | tuple) else [value])
                if x is not None
            ]
        return [x for x in values if x is not None]

    def _converted(self, inputs: Sequence[Any]) -> list[Any]:
        groups = unwrapped(groups_of(self._op.inputs, inputs))
        device = next(x for x in flat(groups) if isinstance(x, torch.Tensor)).device

        def convert(array: Any, dtype: str) -> Any:
            return torch.as_tensor(array, dtype=getattr(torch, dtype), device=device)

        return values_of(self._op.inputs, self._op.converted(groups, torch.Tensor, convert))

    def _unpacked(self, result: Any) -> Sequence[Any]:
        return (result,) if self._is_single else result or ()

    def _packed(self, node: Node, outputs: Sequence[Any]) -> Any:
        if self._has_lists:
            outputs = values_of(self._op.outputs, node.outputs(outputs))
        return outputs[0] if self._is_single else tuple(outputs) or None

    def _node(self, arguments: Sequence[Any]) -> Node:
        """PyTorch leaves out the attrs if they equal the schema's default."""
        *inputs, attrs = (*arguments, "{}")[: self._input_count + 1]
        return node_for(self._op, attrs, groups_of(self._op.inputs, inputs))

    def _run(self, *arguments: Any) -> Any:
        key = (threading.get_ident(), *map(_layout, arguments))
        inputs = self._tensors(arguments[: self._input_count])
        kernel = self._kernels.get(key)
        if kernel is None:
            if len(self._kernels) >= _MAX_KERNELS:
                self._kernels.clear()
            kernel = self._kernels[key] = Kernel(self._node(arguments), inputs)
        return self._packed(kernel.node, kernel.run(inputs))

    def _fake(self, *arguments: Any) -> Any:
        node, inputs = self._node(arguments), self._tensors(arguments[: self._input_count])
        outputs = node.infer(inputs)
        if not all(spec.is_known for spec in outputs):
            # A shape function needs numbers, so the graph is compiled again for other sizes.
            if any(x["has_shape_function"] for x in self._op.outputs):
                outputs = node.infer([Spec(x.dtype, list(map(int, x.shape))) for x in inputs])
            outputs = self._with_new_sizes(outputs)
        made = [inputs[0].new_empty(x.shape, dtype=getattr(torch, x.dtype)) for x in outputs]
        return self._packed(node, made)

    def _with_new_sizes(self, outputs: Sequence[Spec]) -> list[Spec]:
        """Make a symbol for each size that depends on values."""
        if any(spec.shape is None for spec in outputs):
            raise NotImplementedError(
                f"PyTorch cannot trace {self._op.name}, because the rank of an output depends on "
                "values. Give it a shape string."
            )
        named = functools.cache(lambda name: torch.library.get_ctx().new_dynamic_size())

        def size(given: Any) -> Any:
            return named(given or object()) if isinstance(given, str | None) else given

        return [Spec(dtype, list(map(size, shape))) for dtype, shape in outputs]

    def _forward(self, ctx: Any, *arguments: Any) -> Any:
        self._save(ctx, arguments, output := self._no_grad(*arguments))
        return output

    def _save(self, ctx: Any, inputs: Any, output: Any) -> None:
        op, outputs = self._op, self._unpacked(output)
        if op.saved:
            ctx.mark_non_differentiable(*self._tensors([outputs[index] for index in op.saved]))
            # Without this private flag, PyTorch fills a gradient with zeros for each of them.
            ctx._materialize_non_diff_grads = False
        # A tensor that is saved can be neither freed nor changed in place. Of the others, the
        # gradient needs only the dtypes.
        ctx.attrs, ctx.dtypes = inputs[-1], list(map(_dtype, inputs[:-1]))
        values = (*inputs[:-1], *outputs)
        ctx.save_for_backward(*self._tensors([values[index] for index in op.kept]))

    def _backward(self, ctx: Any, *upstream: Any) -> Any:
        op = self._op
        node = node_of_dtypes(op, ctx.attrs, tuple(map(tuple, groups_of(op.inputs, ctx.dtypes))))
        gradients = node.gradients(ctx.saved_tensors, groups_of(op.outputs, upstream), _run)
        return (*values_of(op.inputs, node.inputs(gradients)), None)[: len(ctx.needs_input_grad)]


_operator = functools.cache(_Operator)


def _run(op: Op, groups: Groups, attrs: str) -> Groups:
    return groups_of(op.outputs, _operator(op).call(values_of(op.inputs, groups), attrs))


def _is_dual(x: Any) -> bool:
    return forward_ad.unpack_dual(x).tangent is not None


def _type_of(argument: Any) -> str:
    return "Tensor?" if argument["optional"] else "Tensor[]" if argument["is_list"] else "Tensor"


def _layout(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.dtype, value.device
    return tuple(map(_layout, value)) if isinstance(value, list) else value


def _dtype(value: Any) -> Any:
    return list(map(_dtype, value)) if isinstance(value, list) else getattr(value, "dtype", None)
