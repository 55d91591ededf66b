"""Scalar activations for compiled loops.

A call into the C library's ``exp`` or ``tanh`` stops a loop from being vectorised. These
versions are straight-line arithmetic, accurate to a few units in the last place, and they pass
NaN on. Activations are chosen by an integer, because a function argument defeats Numba's cache.
"""

from math import factorial
from typing import Any

from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from stablesysid._compile import kernel

LEAKY_RELU, SOFTPLUS, LEAKY_TANH, SIGMOID = range(4)

# Fused multiply-adds only: reassociation would undo the rounding trick in _split_exp.
_inlined = kernel(fastmath={"contract"}, error_model="numpy", forceinline=True)

_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52
_EXPM1_SERIES = tuple(1 / factorial(k) for k in range(2, 14))
# 2 artanh(s)/s − 2, over s², as a polynomial in s² ≤ 1/9: Taylor's, economised by Chebyshev's.
_ATANH_SERIES = tuple(
    Polynomial([2 / (2 * k + 1) for k in range(1, 20)])
    .convert(kind=Chebyshev, domain=[0, 1 / 9])
    .truncate(12)
    .convert(kind=Polynomial)
    .coef.tolist()
)


@intrinsic
def _power_of_two(_: Any, rounded: Any) -> Any:
    """Return 2^k from the float k + _ROUNDER, whose low bits hold k."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        biased = builder.add(builder.bitcast(arguments[0], integer), integer(1023))
        return builder.bitcast(builder.shl(biased, integer(52)), arguments[0].type)

    return types.float64(types.float64), generate


@_inlined
def _twelve_terms(c: tuple[float, ...], x: float) -> float:
    """Return c[0] + c[1] x + … + c[11] x¹¹ by Estrin's scheme, whose parts run side by side."""
    square = x * x
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square
    middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square
    high = (c[8] + c[9] * x) + (c[10] + c[11] * x) * square
    return low + (middle + high * (square * square)) * (square * square)


@_inlined
def _split_exp(x: float) -> tuple[float, float]:
    """Return (2^k, e^r − 1) with x = k ln 2 + r and |r| ≤ ½ ln 2."""
    x = -708.0 if x < -708.0 else x
    x = 708.0 if x > 708.0 else x
    rounded = x * _LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    fraction = r + r * r * _twelve_terms(_EXPM1_SERIES, r)
    return _power_of_two(rounded), fraction  # type: ignore[call-arg]


@_inlined
def exp(x: float) -> float:
    """Return e^x, with x held to [−708, 708] so that nothing overflows."""
    scale, fraction = _split_exp(x)
    return scale * fraction + scale


@_inlined
def tanh(x: float) -> float:
    """Return tanh x = m/(m + 2) with m = e^{2x} − 1, which stays accurate near zero."""
    scale, fraction = _split_exp(2.0 * x)
    m = scale * fraction + (scale - 1.0)
    return m / (m + 2.0)


@_inlined
def softplus_and_sigmoid(x: float) -> tuple[float, float]:
    """Return ln(1 + e^x) and its slope, from one exponential and one division."""
    small = exp(-abs(x))
    shared = 1.0 / ((1.0 + small) * (2.0 + small))
    # ln(1 + s) = 2 artanh(s/(2 + s)), whose argument is at most 1/3 here.
    ratio = small * (1.0 + small) * shared
    square = ratio * ratio
    value = (x if x > 0.0 else 0.0) + ratio * (2.0 + square * _twelve_terms(_ATANH_SERIES, square))
    return value, (1.0 if x > 0.0 else small) * (2.0 + small) * shared


@_inlined
def value_and_slope(code: int, parameter: float, x: float) -> tuple[float, float]:
    """Return φ(x) and φ′(x). At a kink the slope is the right-hand one."""
    if code == LEAKY_RELU:
        gain = 1.0 if x >= 0.0 else parameter
        return gain * x, gain
    if code == LEAKY_TANH:
        squashed = tanh(x)
        rest = 1.0 - parameter
        return parameter * x + rest * squashed, parameter + rest * (1.0 - squashed * squashed)
    value, sigmoid = softplus_and_sigmoid(x)
    if code == SOFTPLUS:
        return value - parameter, sigmoid
    return sigmoid, sigmoid * (1.0 - sigmoid)


@_inlined
def activate(code: int, parameter: float, x: float) -> float:
    """Return φ(x)."""
    return value_and_slope(code, parameter, x)[0]
