"""Make an op's inputs from its description, and make a failing call smaller."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .model import DTYPES, EPSILONS, Case, numpy_dtype, tensors

# A style is a kind of values. These are drawn at random, and the edge cases come afterwards.
_STYLES = _AROUND_ZERO, _FRACTIONS, _ABOVE_ONE, _WIDE = range(4)
_EDGES = 4
_WANTED, _MOST_DRAWS = 8, 600
_SMALL = (2, 3, 5, 7, 2, 3, 1, 4, 6, 8)
# Each size is odd, and has a power of two beside it for an op that refuses that.
_LADDER = ((37, 32), (259, 256), (2053, 2048), (16411, 16384), (70001, 65536))
_MOST_ELEMENTS = 300_000
_SECONDS_TO_GROW, _SECONDS_TO_CHECK = 0.01, 0.2
_SOME_DTYPES = ("float", "double", "half", "int32", "uint8", "string")
_ATTR_VALUES: dict[str, Sequence[Any]] = {
    "int": (1, 2, 3, 5, 0, -1),
    "float": (0.25, 1.5),
    "bool": (False, True),
    "string": ("a", ""),
    "func": ("f",),
    "shape": ([2, 3], [3], [], [0, 2]),
    "tensor": ({"dtype": "float", "shape": [2], "bytes": "\0\0\0?\0\0\0@"},),
}


@dataclass(frozen=True)
class Recipe:
    """A case in a form that can be varied, and printed as code."""

    op: Any
    device: str
    given_attrs: Mapping[str, Any]
    shapes: Sequence[Sequence[str | int]]  # of each input. A name that starts with "." is optional.
    sizes: Mapping[str, int]  # of the names in those, and of the attrs that are sizes
    styles: Sequence[int]
    seed: int

    @property
    def attrs(self) -> dict[str, Any]:
        return {name: self.sizes.get(name, value) for name, value in self.given_attrs.items()}

    def dims(self) -> list[list[int]]:
        return [
            [self.sizes[x] if isinstance(x, str) else x for x in shape] for shape in self.shapes
        ]

    def code(self) -> list[str]:
        """Return an expression for each input."""
        dims = self.dims()
        bounds = [size for size in (*itertools.chain(*dims), *self.sizes.values()) if size] or [1]
        dtypes = (DTYPES[dtype] for *_, dtype in tensors(self.op, self.attrs, "inputs"))
        return [
            _edges(dtype, shape, self.attrs)
            if style == _EDGES
            else _expression(f"np.random.default_rng({self.seed + i})", dtype, shape, style, bounds)
            for i, (dtype, shape, style) in enumerate(zip(dtypes, dims, self.styles, strict=True))
        ]

    def case(self) -> Case:
        for *_, dtype in tensors(self.op, self.attrs, "inputs"):
            numpy_dtype(DTYPES[dtype])
        # What a finding prints is then exactly what has run.
        inputs = [np.asarray(eval(code, {"np": np})) for code in self.code()]
        return Case(self.op, inputs, self.attrs, self.device)

    @property
    def has_edges(self) -> bool:
        return _EDGES in self.styles

    def resized(self, sizes: Mapping[str, int]) -> Recipe:
        return replace(self, sizes={**self.sizes, **sizes})


def _edges(dtype: str, shape: list[int], attrs: Mapping[str, Any]) -> str:
    """A float attr is often a threshold."""
    floats = dict.fromkeys([0, *(x for x in attrs.values() if isinstance(x, float)), 1, -1])
    return f'np.resize({list(floats) if dtype in EPSILONS else [-1, 0]}, {shape}).astype("{dtype}")'


def _expression(generator: str, dtype: str, shape: list[int], style: int, sizes: list[int]) -> str:
    """The styles reach the usual domains of functions, and the usual kinds of indices."""
    if dtype in EPSILONS:
        draw = ("normal(0, 1", "uniform(0.1, 0.9", "uniform(1.1, 3", "normal(0, 8")[style]
        if dtype.startswith("complex"):
            return f'np.array({generator}.{draw}, {[*shape, 2]}) @ [1, 1j], "{dtype}")'
        return f'{generator}.{draw}, {shape}).astype("{dtype}")'
    if dtype == "object":
        return f'{generator}.choice([b"", b"a", b"b c", b"12", b"d" * 40], {shape}).astype(object)'
    low, high = 0, min(sizes)  # valid as an index on any axis
    if dtype == "bool":
        high = 2
    elif style == _ABOVE_ONE:
        low, high = 1, high + 1
    elif style == _WIDE:
        low, high = 0 if dtype.startswith("u") else -2, max(sizes) + 3
    values = f"{generator}.integers({low}, {high}, {shape})"
    if style == _FRACTIONS and shape:
        values = f"np.sort({values})"
    return f'{values}.astype("{dtype}")'


def dtype_choices(op: Any, kernel: Any) -> list[dict[str, str]]:
    """Return values for the type attrs: the kernel's, and some for those that it leaves open."""
    choices = {}
    for attr in (attr for attr in op["attrs"] if "type" in attr["kind"]):
        allowed = (
            [kernel["types"][attr["name"]]] if attr["name"] in kernel["types"] else attr["allowed"]
        )
        known = [dtype for dtype in DTYPES if dtype in allowed]
        choices[attr["name"]] = (
            known if len(known) <= 4 else [x for x in _SOME_DTYPES if x in known]
        )
    fixed = (x["dtypes"][0] for x in (*op["inputs"], *op["outputs"]) if not x["type_attr"])
    if not all(choices.values()) or not all(dtype in DTYPES for dtype in fixed):
        return []
    count = max(map(len, choices.values()), default=1)
    return [{name: x[i % len(x)] for name, x in choices.items()} for i in range(count)]


def _attr_values(op: Any, attr: Any) -> list[Any]:
    """The first is the default, if there is one."""
    kind, minimum = attr["kind"], attr.get("minimum")
    values = list(attr.get("allowed") or _ATTR_VALUES[kind.removeprefix("list(").removesuffix(")")])
    if kind.startswith("list("):
        lengths = [(minimum or 0) + more for more in (2, 1, 3, 0, 4)]
        values = [
            [values[(i * step) % len(values[:3])] for i in range(n)]
            for n in lengths
            for step in (0, 1)
        ]
    elif any(x["optional"] and x["length_attr"] == attr["name"] for x in op["inputs"]):
        return [1, 0]
    elif _is_length(op, attr):
        values = [max(minimum or 0, 1) + more for more in (1, 0, 2)]
    elif minimum is not None:
        values = [x for x in values if x >= minimum] + [minimum, minimum + 1]
    values = [attr["default"], *values] if "default" in attr else values
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _is_length(op: Any, attr: Any) -> bool:
    return any(x["length_attr"] == attr["name"] for x in (*op["inputs"], *op["outputs"]))


def _draw(op: Any, device: str, types: Mapping[str, str], seed: int) -> Recipe:
    choose, attrs = random.Random(seed), dict[str, Any]()
    for attr in op["attrs"]:
        if attr["kind"] == "list(type)":
            attrs[attr["name"]] = [types[attr["name"]]] * max(attr.get("minimum", 0), 2)
        elif attr["kind"] == "type":
            attrs[attr["name"]] = types[attr["name"]]
        else:
            values = _attr_values(op, attr)
            attrs[attr["name"]] = choose.choice(values if seed % 3 else values[:1])
    arguments = [argument for argument, *_ in tensors(op, attrs, "inputs")]
    shapes = list(_shapes(arguments, choose, seed))
    declared = (term for output in op["outputs"] for term in output["shape"] or () if term in attrs)
    names = dict.fromkeys(
        term for term in (*itertools.chain(*shapes), *declared) if isinstance(term, str)
    )
    lengths = {attr["name"] for attr in op["attrs"] if _is_length(op, attr)}
    shapes = [[attrs[x] if x in lengths else x for x in shape] for shape in shapes]  # type: ignore[index]
    sizes = {name: choose.choice(_SMALL) for name in names if name not in lengths}
    styles = [seed if seed in _STYLES else choose.choice(_STYLES) for _ in arguments]
    return Recipe(op, device, attrs, shapes, sizes, styles, seed)


def _shapes(
    arguments: Sequence[Any], choose: random.Random, seed: int
) -> Iterator[list[str | int]]:
    leading = [f"...{axis}" for axis in range((1, 2, 1, 0, 2, 3)[seed % 6])]
    # An op that declares no shape mostly wants its inputs alike, or some of their sizes.
    guess, common = choose.randrange(4), choose.choice((1, 1, 2, 2, 3, 4, 0))
    for index, argument in enumerate(arguments):
        if argument["shape"] is not None:
            terms = (f"?{index}.{i}" if x == "?" else x for i, x in enumerate(argument["shape"]))
            yield [name for term in terms for name in (leading if term == "..." else [term])]
        else:
            # Integers are mostly an axis, sizes or indices.
            is_integer = all("int" in dtype for dtype in argument["dtypes"])
            ranks = (0, 0, 1, 1, 1, 2, 3) if is_integer else (0, 1, 1, 2, 2, 3, 4)
            rank = common if guess == 0 else choose.choice(ranks)
            axes = (range(rank), range(rank), range(rank)[::-1], [0] * rank)[guess]
            yield [f".{axis}" for axis in axes]


def explore(
    op: Any,
    device: str,
    types: Mapping[str, str],
    check: Callable[[Recipe], bool],
    measure: Callable[[Recipe], float],
) -> bool:
    """Call `check` on many recipes, and return whether the op has accepted enough of them.

    `check` returns whether the op has accepted one. `measure` only runs one, and returns its
    seconds, which are infinite if it is refused.
    """
    draws = (_draw(op, device, types, seed) for seed in range(_MOST_DRAWS))
    accepted = list(itertools.islice(filter(check, draws), _WANTED))
    for name in dict.fromkeys(name for recipe in accepted for name in recipe.sizes):
        bases = [recipe for recipe in accepted if name in recipe.sizes][:3]
        for size in (0, 1):
            any(check(base.resized({name: size})) for base in bases)
        if not _is_inner_item(name):
            _grow(bases[0], [name], check, measure)
    for base in sorted(accepted, key=lambda recipe: -len(recipe.sizes))[:1]:
        for size in (0, 1):
            check(base.resized(dict.fromkeys(base.sizes, size)))
        if len(names := [name for name in base.sizes if not _is_inner_item(name)]) > 1:
            _grow(base, names, check, measure)
        for attr in op["attrs"]:
            name = attr["name"]
            if "type" not in attr["kind"] and name not in base.sizes and not _is_length(op, attr):
                for value in _attr_values(op, attr):
                    check(replace(base, given_attrs={**base.given_attrs, name: value}))
    for base in sorted(accepted, key=_elements)[-1:]:
        for recipe in _with_edges(base):
            check(recipe)
    return len(accepted) == _WANTED


def _elements(recipe: Recipe) -> int:
    return sum(map(math.prod, recipe.dims()))


def _with_edges(base: Recipe) -> Iterator[Recipe]:
    """Give one input at a time the values that chance never hits, or only beside refused ones."""
    for index, (*_, dtype) in enumerate(tensors(base.op, base.attrs, "inputs")):
        if DTYPES[dtype] in EPSILONS or dtype.startswith("int"):
            yield replace(base, styles=[*base.styles[:index], _EDGES, *base.styles[index + 1 :]])


def _is_inner_item(name: str) -> bool:
    """Kernels treat the axes of "..." alike, so only the first is made large."""
    return name.startswith("...") and name != "...0"


def _grow(
    base: Recipe,
    names: Sequence[str],
    check: Callable[[Recipe], bool],
    measure: Callable[[Recipe], float],
) -> None:
    """Check a middling size, and the largest that is quick enough."""
    if len(names) == 1:  # A sum of positive numbers shows lost precision best.
        base = replace(base, styles=[_FRACTIONS if x == _AROUND_ZERO else x for x in base.styles])
    grown = []
    for sizes in _LADDER if len(names) == 1 else ((9, 8), (19, 16), *_LADDER):
        recipes = (base.resized(dict.fromkeys(names, size)) for size in sizes)
        fitting = (x for x in recipes if _elements(x) <= _MOST_ELEMENTS)
        timed = ((measure(recipe), recipe) for recipe in fitting)
        seconds, recipe = next((pair for pair in timed if pair[0] < math.inf), (math.inf, base))
        if _SECONDS_TO_GROW < seconds < _SECONDS_TO_CHECK:  # The machine may have been busy.
            seconds = min(seconds, measure(recipe))
        if seconds < _SECONDS_TO_CHECK:
            grown.append(recipe)
        if seconds > _SECONDS_TO_GROW:
            break
    for recipe in grown[1:-1][:1] + grown[-1:] if len(names) == 1 else grown[-1:]:
        check(recipe)


def smaller(recipe: Recipe) -> Iterator[Recipe]:
    """Yield simpler recipes, the boldest first. Other values may be needed to show a mistake."""
    for simpler in _simpler(recipe):
        yield from (replace(simpler, seed=simpler.seed + more) for more in (0, 100, 200))


def _simpler(recipe: Recipe) -> Iterator[Recipe]:
    for name, size in recipe.sizes.items():
        if name.startswith(".") and (size or list(recipe.sizes.values()).count(0) > 1):
            shapes = [[term for term in shape if term != name] for shape in recipe.shapes]
            yield replace(
                recipe, shapes=shapes, sizes={k: n for k, n in recipe.sizes.items() if k != name}
            )
        # A size of 1 reads better than 0, and an empty tensor often fails for another reason.
        steps = (size - (size >> shift) for shift in range(1, size.bit_length()))
        for less in dict.fromkeys((1, 2, 3, *steps)):
            if less < size:
                yield recipe.resized({name: less})
    for attr in recipe.op["attrs"]:
        name, is_free = attr["name"], "type" not in attr["kind"] and not _is_length(recipe.op, attr)
        if is_free and recipe.given_attrs[name] != attr.get("default", recipe.given_attrs[name]):
            yield replace(recipe, given_attrs={**recipe.given_attrs, name: attr["default"]})
