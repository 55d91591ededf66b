"""The compiled run of one RNN.

The states lie along the lanes, padded to a multiple of their width. The padding has zero weights.
"""

from typing import Any, NamedTuple

import numpy as np

from stablesysid._arrays import Array
from stablesysid._compile import kernel
from stablesysid.systems._lane_activations import inlined, values_and_slopes
from stablesysid.systems._lanes import (
    WIDTH,
    add,
    aligned,
    element,
    fused,
    load,
    spread,
    store,
    total,
)
from stablesysid.systems.activations import Activation

# An activation's code and parameter.
Link = tuple[int, float]

_N_SEGMENTS = 4


class Weights(NamedTuple):
    """An RNN's weights or their gradient, padded. Each row of the first three runs over states."""

    A: Array
    drive: Array  # The columns of B, then the state's bias.
    C: Array
    direct: Array  # The columns of D, then the output's bias.
    start: Array

    @classmethod
    def zeros(cls, n_states: int, n_inputs: int, n_outputs: int) -> "Weights":
        width = -(-n_states // WIDTH) * WIDTH
        rows = aligned(width + n_inputs + n_outputs + 2, width)
        rows[:] = 0.0
        A, drive, C, start = np.split(rows, np.cumsum([width, n_inputs + 1, n_outputs]))
        return cls(A, drive, C, np.zeros((n_inputs + 1, n_outputs)), start[0])


def run(
    weights: Weights, links: tuple[Activation, Activation], inputs: Array
) -> tuple[Array, Array, Array]:
    """Return the outputs, their activation's slopes, and the tape.

    Row t of the tape holds state t, then the slopes of the step that made it.
    """
    shape, width = (len(inputs), len(weights.C)), len(weights.A)
    size = shape[0] * shape[1]
    padded = size + -size % WIDTH
    # One allocation, which the allocator can hand back next time without touching new pages.
    room = aligned(2 * padded + 2 * (len(inputs) + 1) * width)
    values, slopes = room[:padded], room[padded : 2 * padded]
    tape = room[2 * padded :].reshape(-1, 2, width)
    values[size:] = 0.0
    columns = aligned(width, width)
    columns[:] = weights.A.T
    state, output = ((link.code, link.parameter) for link in links)
    scratch = aligned(2 * WIDTH + width)
    _forwards(weights._replace(A=columns), state, inputs, tape, values, scratch)
    _activate(*output, values, slopes, scratch)
    return values[:size].reshape(shape), slopes[:size].reshape(shape), tape


@inlined
def combine(rows: Array, lane: int, width: int, factors: Array, at: int, start: Any) -> Any:
    """Add rows times factors to `start`, in four chains because each step waits for this sum."""
    a, b, c, d = start, spread(-0.0), spread(-0.0), spread(-0.0)
    for j in range(0, width, WIDTH):
        for k in range(j, j + WIDTH, 4):
            a = fused(load(rows, k * width + lane), element(factors, at + k), a)
            b = fused(load(rows, (k + 1) * width + lane), element(factors, at + k + 1), b)
            c = fused(load(rows, (k + 2) * width + lane), element(factors, at + k + 2), c)
            d = fused(load(rows, (k + 3) * width + lane), element(factors, at + k + 3), d)
    return add(add(a, b), add(c, d))


@inlined
def _step(
    weights: Weights,
    width: int,
    link: Link,
    inputs: Array,
    t: int,
    tape: Array,
    units: Array,
    scratch: Array,
) -> None:
    """Write the next state, and the input of the output units. `weights.A` is transposed."""
    columns, drive, C, direct, _ = weights
    p, q, now = inputs.shape[1], len(C), 2 * width * t
    for lane in range(0, width, WIDTH):
        driven = load(drive, p * width + lane)
        for j in range(p):
            driven = fused(load(drive, j * width + lane), element(inputs, t * p + j), driven)
        summed = combine(columns, lane, width, tape, now, driven)
        values, slopes = values_and_slopes(link[0], link[1], summed, scratch)
        store(tape, now + 2 * width + lane, values)
        store(tape, now + 3 * width + lane, slopes)
    for i in range(q):
        read, unit = spread(-0.0), element(direct, p * q + i)
        for lane in range(0, width, WIDTH):
            read = fused(load(C, i * width + lane), load(tape, now + lane), read)
        for j in range(p):
            unit += element(direct, j * q + i) * element(inputs, t * p + j)
        units[t * q + i] = unit + total(read)


@kernel(nogil=True, error_model="numpy", _nrt=False)
def _forwards(
    weights: Weights, link: Link, inputs: Array, tape: Array, units: Array, scratch: Array
) -> None:
    """Fill the tape with exactly the run that a plain loop would give.

    A plain loop idles while each step waits for the last. So several segments of the record run
    in turn, each from a guessed state. Each is then rerun from its true state until the two runs
    agree in every bit. A stable RNN soon forgets the guess; any other is rerun to the end.
    """
    width, length = len(weights.A), len(inputs) // _N_SEGMENTS
    for segment in range(_N_SEGMENTS):
        for i in range(width):
            tape[segment * length, 0, i] = weights.start[i]
    for offset in range(length):
        for t in range(offset, _N_SEGMENTS * length, length):
            # A constant width lets the compiler unroll the commonest case.
            if width == WIDTH:
                _step(weights, WIDTH, link, inputs, t, tape, units, scratch)
            else:
                _step(weights, width, link, inputs, t, tape, units, scratch)
    t = length
    while t < len(inputs):
        for i in range(width):
            scratch[2 * WIDTH + i] = tape[t + 1, 0, i]
        _step(weights, width, link, inputs, t, tape, units, scratch)
        agrees = t < _N_SEGMENTS * length
        for i in range(width):
            agrees &= scratch[2 * WIDTH + i] == tape[t + 1, 0, i]
        t = (t // length + 1) * length if agrees else t + 1


@kernel(nogil=True, error_model="numpy", _nrt=False)
def _activate(code: int, parameter: float, units: Array, slopes: Array, scratch: Array) -> None:
    for at in range(0, len(units), WIDTH):
        value, slope = values_and_slopes(code, parameter, load(units, at), scratch)
        store(units, at, value)
        store(slopes, at, slope)
