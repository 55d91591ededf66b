"""What training returns."""

from dataclasses import dataclass

import numpy as np

from stablesysid.stability import Witness
from stablesysid.systems import LureSystem


@dataclass(frozen=True)
class Candidate:
    """One model that was tried, and the geometric mean of its outputs' held-out errors."""

    n_states: int
    n_units: int
    penalty: float
    validation_rmse: float


@dataclass(frozen=True)
class Trained:
    """The chosen model, refitted on every row, and the evidence for choosing it.

    Attributes
    ----------
    system, witness
        The model, and the proof that it is stable (None for an unconstrained fit).
    one_step
        Whether the system reads `predictor_inputs` and not the inputs alone.
    state_mean, state_covariance
        Moments of the system's state on the training data: a prior for its initial state.
    initial_states
        The fitted state at the first row of each run.
    unscored_rows
        How many rows at the start of a run were not fitted, for want of earlier data.
    validation_rmse, linear_rmse, baseline_rmse
        Each output's error on the held-out rows, before the refit. The baseline is the mean of
        the other rows or, one step ahead, the previous output.
    validation_rows, validation_residuals
        The held-out stretches as (run, start, stop), and measured minus predicted outputs on each.
    candidates
        Every model tried. ``system`` has a multiple of one's size if it is an average of fits.
    """

    system: LureSystem
    witness: Witness | None
    one_step: bool
    state_mean: np.ndarray
    state_covariance: np.ndarray
    initial_states: np.ndarray
    unscored_rows: int
    validation_rmse: np.ndarray
    linear_rmse: np.ndarray
    baseline_rmse: np.ndarray
    validation_rows: tuple[tuple[int, int, int], ...]
    validation_residuals: tuple[np.ndarray, ...]
    candidates: tuple[Candidate, ...]

    @property
    def is_linear(self) -> bool:
        """Whether the linear model was kept."""
        return self.system.n_units == 0
