"""Compiled losses of many RNNs on one record.

One small RNN is a chain of dependent operations and leaves the processor idle. A block of RNNs
advances together instead, with the member as the innermost index, so that every loop vectorises.
"""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from stablesysid._arrays import Array
from stablesysid._compile import kernel
from stablesysid.systems._rnn_recurrence import ABSOLUTE, SOFTMAX, Layout, activate_all
from stablesysid.systems._scalar import exp

# A block's weights and states should stay in the first-level cache.
_BLOCK = 64
# Less work than this, in multiplications, does not repay starting threads.
_THREADED_WORK = 5e6


def summed_losses(
    layout: Layout,
    params: Array,
    inputs: Array,
    outputs: Array,
    scoring: tuple[int, float],
    windows: Array,
) -> Array:
    """Sum each member's losses over its own steps ``windows[k, 0] <= t < windows[k, 1]``."""
    # Members that stop early share a block, which then stops early too.
    order = np.argsort(windows[:, 1], kind="stable")
    n_blocks = -(-len(params) // _BLOCK)
    padded = order[np.minimum(np.arange(n_blocks * _BLOCK), len(params) - 1)]
    weights, spans = (
        np.ascontiguousarray(rows[padded].reshape(n_blocks, _BLOCK, -1).transpose(0, 2, 1))
        for rows in (params, windows)
    )
    sums = np.zeros((n_blocks, _BLOCK))

    def run(block: int) -> None:
        _sum_block(layout, weights[block], inputs, outputs, *scoring, spans[block], sums[block])

    n_threads = min(numba.config.NUMBA_NUM_THREADS, n_blocks)  # type: ignore[attr-defined]
    if n_threads > 1 and params.size * len(inputs) > _THREADED_WORK:
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(run, range(n_blocks)))
    else:
        for block in range(n_blocks):
            run(block)
    result = np.empty(len(params))
    result[order] = sums.ravel()[: len(params)]
    return result


@kernel(nogil=True, error_model="numpy", fastmath={"contract"})
def _sum_block(
    layout: Layout,
    weights: Array,
    inputs: Array,
    outputs: Array,
    loss: int,
    clip: float,
    spans: Array,
    sums: Array,
) -> None:
    n, state_code, state_parameter, output_code, output_parameter = layout
    p, q = inputs.shape[1], outputs.shape[1]
    flat = weights.reshape(-1)
    output_start = n * (n + p + 1)
    state = flat[-n * _BLOCK :].copy()
    following, predictions = np.empty(n * _BLOCK), np.empty(q * _BLOCK)
    losses, peaks = np.empty(_BLOCK), np.empty(_BLOCK)
    first, last = int(spans[0].min()), int(spans[1].max())
    for t in range(last):
        if t >= first:
            _affine(flat, output_start, q, n, state, inputs, t, predictions)
            activate_all(output_code, output_parameter, predictions)
            if loss == SOFTMAX:
                _cross_entropies(predictions, outputs, t, peaks, losses)
            else:
                _distances(predictions, outputs, t, loss == ABSOLUTE, losses)
            for k in range(_BLOCK):
                # Written so that a NaN, from a run that overflowed, costs the whole clip.
                clipped = losses[k] if losses[k] < clip else clip
                sums[k] += clipped if (spans[0, k] <= t) & (t < spans[1, k]) else 0.0
        _affine(flat, 0, n, n, state, inputs, t, following)
        activate_all(state_code, state_parameter, following)
        for k in range(n * _BLOCK):
            state[k] = following[k]


@kernel(inline="always")
def _affine(
    weights: Array, start: int, rows: int, n: int, state: Array, inputs: Array, t: int, out: Array
) -> None:
    """Apply the state matrix, input matrix and bias that are stored from `start` on."""
    p = inputs.shape[1]
    for i in range(rows):
        # Unsigned offsets spare the check for negative indices, which blocks vectorisation.
        row = np.uint64(i * _BLOCK)
        bias = np.uint64((start + rows * (n + p) + i) * _BLOCK)
        weight = np.uint64((start + i * n) * _BLOCK)
        for k in range(np.uint64(_BLOCK)):
            out[row + k] = weights[bias + k] + weights[weight + k] * state[k]
        for j in range(1, n):
            weight, source = np.uint64((start + i * n + j) * _BLOCK), np.uint64(j * _BLOCK)
            for k in range(np.uint64(_BLOCK)):
                out[row + k] += weights[weight + k] * state[source + k]
        for j in range(p):
            weight, value = np.uint64((start + rows * n + i * p + j) * _BLOCK), inputs[t, j]
            for k in range(np.uint64(_BLOCK)):
                out[row + k] += weights[weight + k] * value


@kernel(inline="always")
def _distances(predictions: Array, outputs: Array, t: int, root: bool, losses: Array) -> None:
    for k in range(_BLOCK):
        losses[k] = 0.0
    for i in range(outputs.shape[1]):
        row, target = np.uint64(i * _BLOCK), outputs[t, i]
        for k in range(np.uint64(_BLOCK)):
            error = predictions[row + k] - target
            losses[k] += error * error
    if root:
        for k in range(_BLOCK):
            losses[k] = np.sqrt(losses[k])


@kernel(error_model="numpy")
def _cross_entropies(logits: Array, labels: Array, t: int, peaks: Array, losses: Array) -> None:
    q = labels.shape[1]
    for k in range(_BLOCK):
        peaks[k], losses[k] = logits[k], 0.0
    for i in range(1, q):
        for k in range(_BLOCK):
            peaks[k] = max(peaks[k], logits[i * _BLOCK + k])
    for i in range(q):
        for k in range(_BLOCK):
            losses[k] += exp(logits[i * _BLOCK + k] - peaks[k])
    for k in range(_BLOCK):
        log_partition, losses[k] = peaks[k] + np.log(losses[k]), 0.0
        for i in range(q):
            losses[k] += labels[t, i] * (log_partition - logits[i * _BLOCK + k])
