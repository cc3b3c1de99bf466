"""Print the coefficients of the polynomials of functions.h and random.h, the lowest first."""

from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.dps = 60
Function = Callable[[Any], Any]
_HALF_LN2 = mp.log(2) / 2 * 1.001
_LARGEST_RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)


def fit(function: Function, low: Any, high: Any, terms: int, weight: Function) -> list[Any]:
    """Least squares at Chebyshev's nodes come close to the smallest maximum error."""
    count = 6 * terms
    nodes = [low + (high - low) * mp.sinpi((k + 0.5) / count / 2) ** 2 for k in range(count)]
    rows = mp.matrix([[weight(x) * x**power for power in range(terms)] for x in nodes])
    return list(mp.qr_solve(rows, [weight(x) * function(x) for x in nodes])[0])


def _of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


# Each has its function, the weight of an error, and for float and double the range and the terms.
POLYNOMIALS: dict[str, tuple[Function, Function, list[tuple[Any, Any, int]]]] = {
    "(exp(r) - 1 - r) / r^2": (
        lambda r: (mp.expm1(r) - r) / r**2,
        abs,
        [(-_HALF_LN2, _HALF_LN2, 5), (-_HALF_LN2, _HALF_LN2, 11)],
    ),
    "(2 atanh(s) / s - 2) / s^2, in s^2": (
        _of_square(lambda s: (2 * mp.atanh(s) / s - 2) / s**2),
        abs,
        [(0, _LARGEST_RATIO**2, 3), (0, _LARGEST_RATIO**2, 7)],
    ),
    "erf(x) / x - 1, in x^2": (
        _of_square(lambda x: mp.erf(x) / x - 1),
        lambda _: 1,
        [(0, 1, 7), (0, 1, 12)],
    ),
    "log(erfc(1 + t))": (
        lambda t: mp.log(mp.erfc(1 + t)),
        lambda t: mp.erfc(1 + t),
        [(0, 3, 7), (0, 5, 17)],
    ),
    "sin(pi v) / v, in v^2": (_of_square(lambda v: mp.sinpi(v) / v), lambda _: 1, [(0, 0.25, 9)]),
}

if __name__ == "__main__":
    for name, (function, weight, fits) in POLYNOMIALS.items():
        print(name)
        for low, high, terms in fits:
            print(" ", ", ".join(repr(float(c)) for c in fit(function, low, high, terms, weight)))
