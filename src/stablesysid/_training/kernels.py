"""Compiled recurrences of a tanh network: its run, and its forward sensitivities.

``weights`` maps the signals z = (s, w, u, 1) to (s⁺, v, y), with w = tanh(v); see `Network`.
"""

import math

import numpy as np

from stablesysid._compile import kernel

# Sums may be reordered and fused, but infinities and NaN must survive: they reveal divergence.
_FAST = {"contract", "reassoc", "nsz", "arcp"}


@kernel(fastmath=_FAST, error_model="numpy", inline="always")
def _advance(
    weights: np.ndarray, n: int, m: int, inputs: np.ndarray, t: int, z: np.ndarray, out: np.ndarray
) -> None:
    """Complete z from its state and row t of the inputs, and put (s⁺, v, y) in ``out``."""
    p = inputs.shape[1]
    n_rows = weights.shape[0]
    for j in range(p):
        z[n + m + j] = inputs[t, j]
    for i in range(n_rows):
        total = weights[i, n + m + p]
        for j in range(p):
            total += weights[i, n + m + j] * z[n + m + j]
        for j in range(n):
            total += weights[i, j] * z[j]
        out[i] = total
    for k in range(m):
        # Three times quicker than libm's tanh, and as accurate in absolute terms.
        z[n + k] = 1.0 - 2.0 / (math.exp(2.0 * out[n + k]) + 1.0)
    for row in range(n_rows - m):
        i = row if row < n else row + m
        total = 0.0
        for k in range(m):
            total += weights[i, n + k] * z[n + k]
        out[i] += total


@kernel(fastmath=_FAST, error_model="numpy")
def run(
    weights: np.ndarray, m: int, inputs: np.ndarray, start: np.ndarray, keep_states: bool
) -> np.ndarray:
    """Return the outputs from the state ``start``, or the states if ``keep_states``."""
    n = start.size
    z = np.ones(weights.shape[1])
    out = np.empty(weights.shape[0])
    result = np.empty((inputs.shape[0], n if keep_states else weights.shape[0] - n - m))
    for i in range(n):
        z[i] = start[i]
    for t in range(inputs.shape[0]):
        _advance(weights, n, m, inputs, t, z, out)
        for j in range(result.shape[1]):
            result[t, j] = z[j] if keep_states else out[n + m + j]
        for i in range(n):
            z[i] = out[i]
    return result


@kernel(fastmath=_FAST, error_model="numpy")
def sensitivities(
    weights: np.ndarray,
    m: int,
    inputs: np.ndarray,
    outputs: np.ndarray,
    state: np.ndarray,
    carried: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fill ``rows[j, t]`` with the derivatives of output j at step t, then its residual.

    The derivatives are by the initial state, the state rows of ``weights``, its unit rows
    (column by column) and output j's own row. ``state`` and its derivatives ``carried[0]`` are
    updated in place, so that a long run can go in chunks. A NaN output gives a row of zeros.
    """
    n, q, width = state.size, outputs.shape[1], weights.shape[1]
    n_dynamic = carried.shape[2]
    first_unit = n + n * width
    z = np.ones(width)
    out = np.empty(weights.shape[0])
    through = np.empty(m)
    for i in range(n):
        z[i] = state[i]
    now = 0
    for t in range(inputs.shape[0]):
        _advance(weights, n, m, inputs, t, z, out)
        for row in range(n + q):
            i = row if row < n else row + m
            target = carried[1 - now, row] if row < n else rows[row - n, t]
            if row >= n and math.isnan(outputs[t, row - n]):
                for c in range(target.size):
                    target[c] = 0.0
                continue
            for k in range(m):
                through[k] = weights[i, n + k] * (1.0 - z[n + k] * z[n + k])
            for j in range(n):
                slope = weights[i, j]
                for k in range(m):
                    slope += through[k] * weights[n + k, j]
                if j == 0:
                    for c in range(n_dynamic):
                        target[c] = slope * carried[now, 0, c]
                else:
                    for c in range(n_dynamic):
                        target[c] += slope * carried[now, j, c]
            for j in range(width - m):
                signal = z[j if j < n else j + m]
                # Unsigned indices spare the test for negative ones, which blocks vectorisation.
                offset = np.uint64(first_unit + j * m)
                for k in range(m):
                    target[offset + np.uint64(k)] += through[k] * signal
            if row < n:
                offset = np.uint64(n + row * width)
                for c in range(width):
                    target[offset + np.uint64(c)] += z[c]
                for c in range(n):
                    if abs(target[c]) < 1e-100:  # Subnormal numbers are slow on many processors.
                        target[c] = 0.0
            else:
                for c in range(width):
                    target[np.uint64(n_dynamic + c)] = z[c]
                target[n_dynamic + width] = out[i] - outputs[t, row - n]
        for i in range(n):
            z[i] = out[i]
        now = 1 - now
    for i in range(n):
        state[i] = z[i]
        for c in range(n_dynamic):
            carried[0, i, c] = carried[now, i, c]
