"""How well one trajectory can determine the parameters."""

import numpy as np
from numpy.typing import ArrayLike

from stablesysid._arrays import Array, as_positive, as_vector
from stablesysid.errors import InputError
from stablesysid.identify._gram import invert_gram
from stablesysid.identify.loss import OneStepLoss


def cramer_rao(loss: OneStepLoss, params: ArrayLike, noise: float) -> Array:
    """Return the Cramér–Rao floor on each parameter's variance: the diagonal of σ²(JᵀJ)⁻¹.

    ``params`` are the true parameters, and ``noise`` is the standard deviation σ of Gaussian
    noise on each state. JᵀJ along this trajectory stands in for its expectation. A parameter that
    the trajectory does not determine has an infinite floor.

    Examples
    --------
    >>> from stablesysid import Trajectory
    >>> from stablesysid.systems import EntrywiseFamily
    >>> loss = OneStepLoss(EntrywiseFamily(1, 0), Trajectory.from_states([2.0, 1.0]))
    >>> cramer_rao(loss, [0.5], noise=1.0).tolist()
    [0.25]
    """
    params = as_vector(params, "params", loss.family.n_params)
    floors = []
    for jacobian in loss._jacobians(params):
        inverse, undetermined = invert_gram(jacobian.T @ jacobian)
        floors.append(np.where(undetermined, np.inf, np.diag(inverse)))
    return as_positive(noise, "noise") ** 2 * np.concatenate(floors)


def standard_errors(loss: OneStepLoss, params: ArrayLike) -> Array:
    """Return the asymptotic standard error of each fitted parameter.

    The covariance is (JᵀJ)⁻¹ (Σ_t J_tᵀ S J_t) (JᵀJ)⁻¹, with the noise covariance S estimated
    from the residuals. For a row of a separable family that is σ_k²(J_kᵀJ_k)⁻¹. It assumes the
    right family, states measured without error, and noise that is independent over time. A
    parameter that the data do not determine gets infinity.
    """
    params = as_vector(params, "params", loss.family.n_params)
    spare = loss.n_samples - len(params) / loss.family.n_states
    if spare <= 0:
        raise InputError(
            f"{loss.n_samples} transitions are too few to estimate the noise as well as "
            f"{len(params)} parameters. Use a longer record."
        )
    variances = []
    for residuals, jacobian in zip(
        loss._block_residuals(params), loss._jacobians(params), strict=True
    ):
        inverse, undetermined = invert_gram(jacobian.T @ jacobian)
        by_time = residuals.reshape(loss.n_samples, -1)
        influence = (jacobian @ inverse).reshape(*by_time.shape, -1)
        coloured = (by_time.T @ by_time / spare) @ influence
        variances.append(np.where(undetermined, np.inf, np.sum(influence * coloured, axis=(0, 1))))
    return np.sqrt(np.maximum(np.concatenate(variances), 0))
