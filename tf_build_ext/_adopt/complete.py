"""Add the sources that a library needs, by the symbols that it declares and does not define."""

import functools
import os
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

    @property
    def parts(self) -> list[Symbols]:
        return [self.own, *self.headers.values()]

    @functools.cached_property
    def needs(self) -> set[str]:
        declared, used, whole = (
            set[str]().union(*(getattr(part, key) for part in self.parts))
            for key in ("declared", "used", "whole")
        )
        return (declared & used) - whole

    @functools.cached_property
    def defined(self) -> dict[str, set[str]]:
        """A header's definitions are in each of its users, so only those of ops count."""
        ops = (item for part in self.headers.values() for item in part.defined.items())
        return {name: texts for name, texts in ops if " " in name} | self.own.defined

    @property
    def ops(self) -> set[str]:
        return {name[3:] for name in self.defined if name.startswith("op ")}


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
        units = [
            self.unit(name) for name in names if not os.path.islink(self.repository.root / name)
        ]
        included = {name for unit in units if unit.is_linkable for name in unit.headers}
        return [unit for unit in units if unit.is_linkable and unit.path not in included]

    def complete(self, library: Library) -> list[str]:
        """Add sources to the library, with the flags of the one that needs each, and name them."""
        units = [self.unit(c.source) for c in library.compiles if language_of(c.source) != "proto"]
        before = len(library.compiles)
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
        ours, theirs = (
            [self.unit(x) for x in each.sources if language_of(x) != "proto"]
            for each in (library, other)
        )
        if not all(
            unit.is_linkable and not unit.is_cuda and _can_join(unit, ours) for unit in theirs
        ):
            return False
        needs = {name for unit in ours for name in unit.needs}
        return any(needs & unit.own.whole & unit.own.defined.keys() for unit in theirs)

    def _providers(self, unit: Unit, present: Sequence[Unit]) -> Iterator[Unit]:
        """The caller adds each to `present` before it takes the next."""
        for name in sorted(unit.needs):
            if any(name in other.own.whole and name in other.defined for other in present):
                continue
            declaring = {path for path, part in unit.headers.items() if name in part.declared}
            # Another op's source would bring that op too, which its own library then repeats.
            ranked = {
                other.path: (
                    bool(declaring & other.headers.keys()),
                    closeness(other.path, unit.path),
                )
                for other in self.units
                if name in other.defined and other is not unit and (" " in name or not other.ops)
            }
            best = (path for path, rank in ranked.items() if rank == max(ranked.values()))
            for other in map(
                self.unit, sorted(best, key=lambda path: (stem(path) != stem(unit.path), len(path)))
            ):
                if _can_join(other, present):
                    yield other
        # The text does not show what a macro defines, so a source's kernels are also found by name.
        for other in self.units if unit.ops else ():
            is_twin = stem(other.path) == stem(unit.path) and other.is_cuda and not other.ops
            if (
                is_twin
                and posixpath.dirname(other.path) == posixpath.dirname(unit.path)
                and _can_join(other, present)
            ):
                yield other

    def _protos(self, unit: Unit) -> Iterator[str]:
        for file in self.repository.read(unit.path, []).values():
            for name in (x.name for x in file.includes if x.name.endswith(".pb.h")):
                wanted = f"/{name.removesuffix('.pb.h')}.proto"
                yield from [x for x in self.repository.files if f"/{x}".endswith(wanted)][:1]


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
