"""Measuring how fast a system forgets its initial state. A measurement proves nothing."""

import numpy as np
from numpy.typing import ArrayLike

from stablesysid._arrays import Array, as_matrix
from stablesysid.errors import InputError
from stablesysid.systems import System, rollout


def measure_forgetting(
    system: System, initial_states: ArrayLike, inputs: ArrayLike, *, noise: ArrayLike | None = None
) -> Array:
    """Return ‖h_t(α) − h_t(0)‖ / ‖α‖, the ratio in (2.5) of Sattar and Oymak.

    Each row α of ``initial_states`` is run on the same inputs and noise as the zero state. The
    result has a row for each α and a column for each t = 0 … T. Ratios near 1e-16 times the
    state's size are rounding error.

    Examples
    --------
    >>> from stablesysid.systems import StateEquation
    >>> measure_forgetting(StateEquation(0.5, 1.0), [[4.0]], [1.0, -1.0]).tolist()
    [[1.0, 0.5, 0.25]]
    """
    starts = as_matrix(initial_states, "initial_states", None, system.n_states)
    lengths = np.linalg.norm(starts, axis=1, keepdims=True)
    if not lengths.all():
        raise InputError("Each initial state is compared with zero, so it must not be zero.")
    reference = rollout(system, inputs, noise=noise, initial_state=np.zeros(system.n_states))
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = [
            np.linalg.norm(
                rollout(system, inputs, noise=noise, initial_state=start) - reference, axis=1
            )
            for start in starts
        ]
    return np.array(gaps) / lengths
