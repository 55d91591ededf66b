"""Activations of eight floats at once."""

import math
from typing import Any

from stablesysid._arrays import Array
from stablesysid._compile import kernel
from stablesysid.systems._lanes import (
    WIDTH,
    add,
    divide,
    fused,
    if_less,
    load,
    multiply,
    shift_into_exponent,
    store,
    subtract,
)
from stablesysid.systems._scalar import LEAKY_RELU, LEAKY_TANH, value_and_slope

# Adding this rounds to a whole number k, and leaves k + 1023 in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_HALF_LN2 = math.log(2) / 2

# These never allocate, and counting references to their arrays would cost more than their work.
inlined = kernel(forceinline=True, error_model="numpy", _nrt=False)


@inlined
def tanh(x: Any) -> Any:
    """Return tanh x to a few units in the last place, by a short chain of dependent operations.

    With x = k·ln(2)/2 + r, the addition formula joins tanh(k·ln(2)/2) = (2^k − 1)/(2^k + 1) to
    the Padé approximant tanh r = odd/even, so that one division serves both.
    """
    x = if_less(20.0, x, 20.0, if_less(x, -20.0, -20.0, x))
    rounded = fused(x, 1 / _HALF_LN2, _ROUNDER)
    r = fused(subtract(rounded, _ROUNDER), -_HALF_LN2, x)
    power = shift_into_exponent(rounded)
    below, above = subtract(power, 1.0), add(power, 1.0)
    square = multiply(r, r)
    fourth = multiply(square, square)
    even = fused(fourth, fused(square, 1 / 10395, 2 / 99), fused(square, 5 / 11, 1.0))
    odd = fused(multiply(r, square), fused(square, 1 / 495, 4 / 33), r)
    return divide(
        fused(below, even, multiply(above, odd)), fused(above, even, multiply(below, odd))
    )


@kernel(error_model="numpy", fastmath={"contract"}, _nrt=False)
def _one_by_one(code: int, parameter: float, scratch: Array) -> None:
    for lane in range(WIDTH):
        scratch[lane], scratch[WIDTH + lane] = value_and_slope(code, parameter, scratch[lane])


@inlined
def values_and_slopes(code: int, parameter: float, x: Any, scratch: Array) -> tuple[Any, Any]:
    """Return φ(x) and φ′(x). `scratch` is room for two sets of lanes."""
    if code == LEAKY_RELU:
        slopes = if_less(x, 0.0, parameter, 1.0)
        return multiply(slopes, x), slopes
    if code == LEAKY_TANH:
        squashed = tanh(x)
        slopes = fused(multiply(squashed, squashed), parameter - 1.0, 1.0)
        if parameter == 0.0:
            return squashed, slopes
        return fused(squashed, 1.0 - parameter, multiply(x, parameter)), slopes
    store(scratch, 0, x)
    _one_by_one(code, parameter, scratch)
    return load(scratch, 0), load(scratch, WIDTH)
