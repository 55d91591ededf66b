"""Scalar activations for compiled loops.

A call into the C library's ``exp`` or ``tanh`` stops a loop from being vectorised. These
versions are straight-line arithmetic, accurate to a few units in the last place, and they pass
NaN on. Activations are chosen by an integer, because a function argument defeats Numba's cache.
"""

from math import factorial
from typing import Any

from numba import types
from numba.extending import intrinsic

from stablesysid._compile import kernel

LEAKY_RELU, SOFTPLUS, LEAKY_TANH, SIGMOID = range(4)

# Fused multiply-adds only: reassociation would undo the rounding trick in _split_exp.
_inlined = kernel(fastmath={"contract"}, error_model="numpy", forceinline=True)

_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52
_EXPM1_SERIES = tuple(1 / factorial(k) for k in range(13, 0, -1))
# In two halves, because the compiler does not unroll a loop of sixteen terms.
_ATANH_EVEN = tuple(2 / (2 * k + 1) for k in range(14, -1, -2))
_ATANH_ODD = tuple(2 / (2 * k + 1) for k in range(15, 0, -2))


@intrinsic
def _power_of_two(_: Any, rounded: Any) -> Any:
    """Return 2^k from the float k + _ROUNDER, whose low bits hold k."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        biased = builder.add(builder.bitcast(arguments[0], integer), integer(1023))
        return builder.bitcast(builder.shl(biased, integer(52)), arguments[0].type)

    return types.float64(types.float64), generate


@_inlined
def _split_exp(x: float) -> tuple[float, float]:
    """Return (2^k, e^r − 1) with x = k ln 2 + r and |r| ≤ ½ ln 2."""
    x = -708.0 if x < -708.0 else x
    x = 708.0 if x > 708.0 else x
    rounded = x * _LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    series = 0.0
    for coefficient in _EXPM1_SERIES:
        series = series * r + coefficient
    return _power_of_two(rounded), series * r  # type: ignore[call-arg]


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
    even = odd = 0.0
    for coefficient in _ATANH_EVEN:
        even = even * (square * square) + coefficient
    for coefficient in _ATANH_ODD:
        odd = odd * (square * square) + coefficient
    value = (x if x > 0.0 else 0.0) + (even + odd * square) * ratio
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


@_inlined
def slope(code: int, parameter: float, x: float) -> float:
    """Return φ′(x)."""
    return value_and_slope(code, parameter, x)[1]
