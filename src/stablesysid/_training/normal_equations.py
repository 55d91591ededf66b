"""The Gauss–Newton model of the fitting error, accumulated in chunks of bounded size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from stablesysid._training import kernels
from stablesysid._training.network import Network, Shape, free_entries
from stablesysid._training.runs import Run, count_scored

CHUNK_ROWS = 512


@dataclass(frozen=True)
class NormalEquations:
    """Gradient and Gauss–Newton Hessian, by the parameters and by each run's initial state."""

    gradient: np.ndarray  # (parameters,)
    hessian: np.ndarray  # (parameters, parameters)
    start_gradient: np.ndarray  # (runs, states)
    start_hessian: np.ndarray  # (runs, states, states)
    coupling: np.ndarray  # (runs, states, parameters)


def normal_equations(network: Network, runs: Sequence[Run], errors: np.ndarray) -> NormalEquations:
    """Linearise the mean over the outputs of ½ log MSE, whose present MSEs are ``errors``."""
    shape = network.shape
    n, q, width = shape.n_states, shape.n_outputs, shape.matrix[1]
    n_params = len(free_entries(shape)[0])
    n_dynamic = n + n_params - q * width
    scales = 1.0 / (errors * q * count_scored(runs))
    rows = np.empty((q, CHUNK_ROWS, n_dynamic + width + 1))
    shared = np.zeros((n_params + 1, n_params + 1))
    local = np.empty((len(runs), n, n + n_params + 1))
    for index, run in enumerate(runs):
        state = network.starts[index].copy()
        carried = np.zeros((2, n, n_dynamic))
        carried[0, :, :n] = np.eye(n)
        grams = np.zeros((q, rows.shape[2], rows.shape[2]))
        for first in range(0, len(run), CHUNK_ROWS):
            chunk = run[first : first + CHUNK_ROWS]
            kernels.sensitivities(
                network.weights, shape.n_units, chunk.inputs, chunk.outputs, state, carried, rows
            )
            for gram, block in zip(grams, rows[:, : len(chunk)], strict=True):
                gram += block.T @ block
        if q == 1:
            total = scales[0] * grams[0]
        else:
            total = np.zeros((n + n_params + 1, n + n_params + 1))
            for output, gram in enumerate(grams):
                total[_places(shape, n_dynamic, output)] += scales[output] * gram
        shared += total[n:, n:]
        local[index] = total[:n]
    return NormalEquations(
        shared[:-1, -1], shared[:-1, :-1], local[:, :, -1], local[:, :, :n], local[:, :, n:-1]
    )


@cache
def _places(shape: Shape, n_dynamic: int, output: int) -> tuple[np.ndarray, ...]:
    """Where one output's columns stand among those of all outputs."""
    width = shape.matrix[1]
    own = n_dynamic + output * width + np.arange(width)
    columns = np.concatenate([np.arange(n_dynamic), own, [-1]])
    return np.ix_(columns, columns)
