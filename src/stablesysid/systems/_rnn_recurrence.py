"""Compiled passes of one RNN, forwards for its states and backwards for its gradient.

Only the two recurrences run step by step. The rest is done for all times at once by the caller.
"""

import numpy as np

from stablesysid._arrays import Array
from stablesysid._compile import kernel
from stablesysid.systems._scalar import LEAKY_RELU, LEAKY_TANH, activate, tanh, value_and_slope

# The number of states, then the code and parameter of the state and output activations.
Layout = tuple[int, int, float, int, float]

SQUARE, ABSOLUTE, SOFTMAX = range(3)


@kernel(inline="always")
def activate_all(code: int, parameter: float, values: Array) -> None:
    """Activate a flat array in place. Choosing outside the loop lets the common ones vectorise."""
    if code == LEAKY_RELU:
        for i in range(len(values)):
            values[i] *= parameter if values[i] < 0.0 else 1.0
    elif code == LEAKY_TANH and parameter == 0.0:
        for i in range(len(values)):
            values[i] = tanh(values[i])
    else:
        for i in range(len(values)):
            values[i] = activate(code, parameter, values[i])


@kernel(nogil=True, error_model="numpy", fastmath={"contract"})
def run_forwards(
    code: int, parameter: float, weights: Array, signals: Array, slopes: Array
) -> None:
    """Fill in the states of ``signals``, whose row t is (state, input, 1).

    ``weights`` is (A, B, bias). If ``slopes`` has rows, it gets each step's slopes.
    """
    n, width = weights.shape
    units = np.empty(n)
    for t in range(len(signals) - 1):
        for i in range(n):
            total = 0.0
            for j in range(width):
                total += weights[i, j] * signals[t, j]
            units[i] = total
        for i in range(n):
            signals[t + 1, i], units[i] = value_and_slope(code, parameter, units[i])
        if len(slopes):
            for i in range(n):
                slopes[t, i] = units[i]


@kernel(nogil=True, error_model="numpy", fastmath={"contract"})
def run_backwards(feedback: Array, signals: Array, slopes: Array) -> Array:
    """Turn ``slopes`` into the loss's derivatives in the units' inputs; return that in state 0.

    ``feedback`` is (A', C'), and ``signals`` holds the derivatives in the output units' inputs.
    """
    n, q = len(feedback), signals.shape[1]
    adjoint = np.zeros(n)
    for t in range(len(signals) - 1, -1, -1):
        for i in range(n):
            slopes[t, i] *= adjoint[i]
        for i in range(n):
            total = 0.0
            for j in range(q):
                total += feedback[i, n + j] * signals[t, j]
            for j in range(n):
                total += feedback[i, j] * slopes[t, j]
            adjoint[i] = total
    return adjoint
