"""Which Python a file is in, and what its expressions mean there. Rewritten code calls this.

Much of Python 2 also parses as Python 3. Such a file has Python 3's meaning until it does
something at which Python 3 would have stopped, so a program that works there is never changed.
"""

import decimal
import numbers
import sys
from collections.abc import ItemsView, KeysView, ValuesView
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from .standard import PYTHON_2_BUILTINS, PYTHON_2_MEMBERS, PYTHON_2_METHODS, python_2_module

_REMEDY = "If the project is Python 2, run: python -m tf_build_ext.v1 --python2 ..."
_WERE_LISTS = (range, map, filter, zip, KeysView, ValuesView, ItemsView)
dialects: dict[str, "Dialect"] = {}  # by the file's absolute path
announcements: list[str] = []  # to print before a file with no sign of Python 2 gets its `/`
signs_of_python_2: list[str] = []  # files of the project that are in it, and need not have run


@dataclass
class Dialect:
    path: str
    version: int | None  # None if the file may be in either
    futures: set[str]
    needed_modules: set[str]  # those that it imports with no handler for a failure
    divides: bool  # whether it has a `/` whose result may depend on the version
    is_rewritten: bool = False
    _differing: list[str] = field(default_factory=list)  # where Python 2's number was another
    _is_reported: bool = False

    def prove_python_2(self, name: str) -> None:
        if self.version is None:
            if self._differing:
                raise RuntimeError(
                    f"{self.path} uses Python 2's {name}, but {self._differing[0]} has already "
                    f"given Python 3's result. {_REMEDY}"
                )
            self.version = 2
            if self.divides:  # The name may be a leftover in a file that was ported.
                print(
                    f"tf-build-ext: {self.path} uses Python 2's {name}, so its `/` rounds "
                    "integers down.",
                    file=sys.stderr,
                )
            report_doubts()

    def builtin(self, name: str, namespace: dict[str, Any]) -> Any:
        for names in (namespace, vars(sys.modules["builtins"])):  # `import *` may have brought it.
            if name in names:
                return names[name]
        self.prove_python_2(name)
        return PYTHON_2_BUILTINS[name]

    def attribute(self, value: Any, name: str) -> Any:
        try:
            return getattr(value, name)
        except AttributeError as error:
            if isinstance(value, ModuleType) and name in PYTHON_2_MEMBERS.get(value.__name__, ()):
                found = getattr(python_2_module(value.__name__), name)
            else:
                try:
                    found = PYTHON_2_METHODS[name](value)
                except (AttributeError, KeyError):
                    raise error from None
                # Packages such as pandas and h5py kept these methods long into Python 3.
                if type(value).__module__ not in ("builtins", "collections", "itertools"):
                    return found
        self.prove_python_2(name)
        return found

    def print_to(self, file: Any, *items: Any) -> None:
        self.prove_python_2("print >>")
        print(*items, file=file)

    def listed(self, value: Any) -> Any:
        return list(value) if self.version == 2 and isinstance(value, _WERE_LISTS) else value

    def rounding(self, function: Any) -> Any:
        return self._round if function is round else function

    def _round(self, number: Any, ndigits: Any = None) -> Any:
        """Python 2 rounded a half away from zero, and gave a float."""
        if not isinstance(number, numbers.Real) or not abs(float(number)) < 2**53:
            return round(number, ndigits)
        step, context = decimal.Decimal(f"1e{-(ndigits or 0)}"), decimal.Context(prec=400)
        old = float(decimal.Decimal(float(number)).quantize(step, decimal.ROUND_HALF_UP, context))
        if self.version == 2:
            return old
        new = round(number, ndigits)
        if new != old:
            self._doubt("round", sys._getframe(1).f_lineno)
        return new

    def divide(self, left: Any, right: Any, in_place: bool = False) -> Any:
        if _is_integer(left) and _is_integer(right) and self.version != 2:
            frame: Any = sys._getframe(1)
            while frame.f_code.co_filename == __file__:
                frame = frame.f_back
            self._doubt("`/` of integers", frame.f_lineno)
        if self.version == 2:
            # Tensors and dimensions still have the methods that Python 2 called.
            methods = [(left, "__div__", right), (right, "__rdiv__", left)]
            for owner, name, other in [(left, "__idiv__", right)] * in_place + methods:
                method = getattr(type(owner), name, None)
                if method and (result := method(owner, other)) is not NotImplemented:
                    return result
            if _is_integer(left) and _is_integer(right):
                if not in_place:
                    return left // right
                left //= right
                return left
        if not in_place:
            return left / right
        left /= right
        return left

    def dividing(self, owner: Any) -> Any:
        """Stand in for `owner` in `owner.name /= x` and `owner[key] /= x`."""
        return _Owner(self, owner)

    def _doubt(self, what: str, line: int) -> None:
        if not self._differing:
            self._differing.append(f"{what} at line {line}")
            _warn(
                f"{self.path}:{line}: {what} has Python 3's meaning, but the file has names of "
                "Python 2."
            )


def announce() -> None:
    while announcements:
        print(f"tf-build-ext: {announcements.pop()}", file=sys.stderr)


def report_doubts() -> None:
    """Name the files that may be in Python 2, as others are, and have Python 3's division."""
    if signs_of_python_2 or any(dialect.version == 2 for dialect in dialects.values()):
        for dialect in dialects.values():
            is_in_doubt = dialect.version is None and dialect.divides and not dialect.is_rewritten
            if is_in_doubt and not dialect._is_reported:
                dialect._is_reported = True
                _warn(f"{dialect.path}: `/` has Python 3's meaning, but other files are Python 2.")


def _warn(text: str) -> None:
    print(f"tf-build-ext: warning: {text} {_REMEDY}", file=sys.stderr)


def _is_integer(value: Any) -> bool:
    """Tell integers, and arrays, tensors and lists of them."""
    if isinstance(value, list | tuple):
        return all(map(_is_integer, value))
    dtype = getattr(value, "dtype", None)
    is_array = getattr(dtype, "kind", None) in ("b", "i", "u")
    return isinstance(value, int) or is_array or getattr(dtype, "is_integer", False) is True


@dataclass
class _Dividend:
    dialect: Dialect
    value: Any

    def __itruediv__(self, divisor: Any) -> Any:
        return self.dialect.divide(self.value, divisor, in_place=True)


class _Owner:
    def __init__(self, dialect: Dialect, owner: Any) -> None:
        object.__setattr__(self, "parts", (dialect, owner))

    def __getattribute__(self, name: str) -> _Dividend:
        dialect, owner = object.__getattribute__(self, "parts")
        return _Dividend(dialect, getattr(owner, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "parts")[1], name, value)

    def __getitem__(self, key: Any) -> _Dividend:
        dialect, owner = object.__getattribute__(self, "parts")
        return _Dividend(dialect, owner[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        object.__getattribute__(self, "parts")[1][key] = value
