"""Add the sources that a library needs, by the symbols that it declares and does not define."""

import functools
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._config.spec import language_of
from .model import Compile, Library
from .repository import Repository, closeness
from .symbols import Symbols, scan

_OF_ANOTHER_PRODUCT = re.compile(
    r"(torch|ATen|THC?|c10|caffe2?|mxnet|gtest|pybind11|numpy)[/.]|Python\.h|.*/test\.h"
)
_DEVICE_CODE = re.compile(r"\b__global__\b|<<<")
_ROLE = re.compile(r"(?i)^(lib|tf_|_)+|([_.](ops?|so|lib|kernels?|gpu|cpu|cuda|cu|g|impl))+$")


def stem(path: str) -> str:
    """Return what libfoo.so, foo_op.cc and foo_kernel.cu.cc have in common."""
    return _ROLE.sub("", posixpath.basename(path).partition(".")[0]).lower().replace("_", "")


@dataclass(frozen=True)
class Unit:
    """A source, as its compiler would see it."""

    path: str
    own: Symbols
    headers: dict[str, Symbols]
    is_cuda: bool
    is_linkable: bool  # It is neither a program nor another framework's binding.

    @functools.cached_property
    def needs(self) -> set[str]:
        """The names that it declares and uses, and has no whole definition of."""
        parts = [self.own, *self.headers.values()]
        declared = {name for part in parts for name in part.declared}
        used = {name for part in parts for name in part.used}
        return (declared & used).difference(*(part.whole for part in parts))

    @functools.cached_property
    def defined(self) -> dict[str, set[str]]:
        """A header's definitions are in each of its users, so only those of ops count."""
        ops = (item for part in self.headers.values() for item in part.defined.items())
        return {name: texts for name, texts in ops if _is_of_op(name)} | self.own.defined

    @functools.cached_property
    def ops(self) -> set[str]:
        return {name.removeprefix("op ") for name in self.defined if name.startswith("op ")}

    def defines_whole(self, name: str) -> bool:
        return name in self.own.whole and name in self.own.defined


class Index:
    def __init__(self, repository: Repository) -> None:
        self.repository, self._scan = repository, functools.cache(scan)
        self.unit = functools.cache(self._unit)

    def _unit(self, path: str) -> Unit:
        files = self.repository.read(path, [])
        symbols = {name: self._scan(file.code) for name, file in files.items()}
        own, includes = symbols.pop(path), (x for file in files.values() for x in file.includes)
        names = (include.name for include in includes if not include.is_conditional)
        is_linkable = not ("main" in own.defined or any(map(_OF_ANOTHER_PRODUCT.match, names)))
        return Unit(path, own, symbols, _is_cuda(path, files[path].code), is_linkable)

    @functools.cached_property
    def units(self) -> list[Unit]:
        """Those that could be in a library. A source that another includes is not compiled."""
        names = (x for x in self.repository.files if language_of(x) not in (None, "proto"))
        units = [self.unit(x) for x in names if not (self.repository.root / x).is_symlink()]
        included = {name for unit in units if unit.is_linkable for name in unit.headers}
        return [unit for unit in units if unit.is_linkable and unit.path not in included]

    @functools.cached_property
    def _definers(self) -> dict[str, list[Unit]]:
        definers: dict[str, list[Unit]] = {}
        for unit in self.units:
            for name in unit.defined:
                definers.setdefault(name, []).append(unit)
        return definers

    def complete(self, library: Library) -> list[str]:
        """Add sources to the library, with the flags of the one that needs each, and name them."""
        units, before = self._units_of(library), len(library.compiles)
        for unit in units:  # The list grows as sources are added.
            user = next(c for c in library.compiles if c.source == unit.path)
            for other in self._providers(unit, units):
                units.append(other)
                library.compiles.append(replace(user, source=other.path, is_cuda=other.is_cuda))
            protos = sorted(set(self._protos(unit)) - library.sources)
            library.compiles += (Compile(proto, False, (), ".") for proto in protos)
        return [compiled.source for compiled in library.compiles[before:]]

    def relies_on(self, library: Library, other: Library) -> bool:
        """Tell whether a library calls another's host code, which Python would load before it."""
        ours, theirs = self._units_of(library), self._units_of(other)
        if any(x.is_cuda or not (x.is_linkable and _can_join(x, ours)) for x in theirs):
            return False
        needs = {name for unit in ours for name in unit.needs}
        return any(unit.defines_whole(name) for unit in theirs for name in needs)

    def ops_of(self, library: Library) -> set[str]:
        return {op for unit in self._units_of(library) for op in unit.ops}

    def _units_of(self, library: Library) -> list[Unit]:
        return [self.unit(c.source) for c in library.compiles if language_of(c.source) != "proto"]

    def _providers(self, unit: Unit, present: Sequence[Unit]) -> Iterator[Unit]:
        """The caller adds each to `present` before it takes the next."""
        for name in sorted(unit.needs & self._definers.keys()):
            if not any(other.defines_whole(name) for other in present):
                yield from (x for x in self._best_definers(name, unit) if _can_join(x, present))
        # The text does not show what a macro defines, so a source's kernels are also found by name.
        if unit.ops:
            yield from (x for x in self.units if _is_gpu_twin(x, unit) and _can_join(x, present))

    def _best_definers(self, name: str, user: Unit) -> list[Unit]:
        """Prefer the sources that include the header which declares the name, then the nearest."""
        declaring = {path for path, header in user.headers.items() if name in header.declared}

        def rank(unit: Unit) -> tuple[bool, int]:
            return not declaring.isdisjoint(unit.headers), closeness(unit.path, user.path)

        # Another op's source would bring that op too, which its own library then repeats.
        units = [
            x for x in self._definers[name] if x is not user and (_is_of_op(name) or not x.ops)
        ]
        best = max(map(rank, units), default=None)
        units = [unit for unit in units if rank(unit) == best]
        return sorted(units, key=lambda unit: (stem(unit.path) != stem(user.path), len(unit.path)))

    def _protos(self, unit: Unit) -> Iterator[str]:
        for file in self.repository.read(unit.path, []).values():
            for name in (x.name for x in file.includes if x.name.endswith(".pb.h")):
                yield from self.repository.named(f"{name.removesuffix('.pb.h')}.proto")[:1]


def _is_of_op(name: str) -> bool:
    return name.startswith(("op ", "kernel "))


def _is_gpu_twin(unit: Unit, host: Unit) -> bool:
    is_beside = posixpath.dirname(unit.path) == posixpath.dirname(host.path)
    return unit.is_cuda and is_beside and not unit.ops and stem(unit.path) == stem(host.path)


def _is_cuda(path: str, code: str) -> bool:
    if language_of(path) == "cuda" or (_DEVICE_CODE.search(code) and "__CUDACC__" not in code):
        return True
    # Eigen's expressions are kernels too, if a file for the GPU instantiates them.
    is_for_gpu = "EIGEN_USE_GPU" in code and re.search(r"(?i)(gpu|cuda)[^/]*$", path)
    return bool(is_for_gpu and re.search(r"\btemplate\s+(struct|class)\b", code))


def _can_join(unit: Unit, present: Sequence[Unit]) -> bool:
    """Tell whether the linker would take it: it is new, and defines nothing a second time."""
    return not any(
        other is unit
        or any(texts & other.defined.get(name, set()) for name, texts in unit.defined.items())
        for other in present
    )
