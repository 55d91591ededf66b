"""Gains of a Lur'e system from a stability witness.

Between two runs the activation acts as a diagonal matrix of slopes, so their difference obeys a
linear recursion whose matrices move within a known box.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablesysid._arrays import Array
from stablesysid.errors import InputError
from stablesysid.stability._norms import spectral_norms, worst_norm
from stablesysid.stability.constants import MAX_LISTED_UNITS
from stablesysid.stability.sequences import N_TERMS, GainSequence, product
from stablesysid.stability.witness import Witness
from stablesysid.systems import LureSystem

_MAX_TERMS = 1000
_ITERATIONS = 500


class Contraction(NamedTuple):
    """One step's worst case, with states measured by the norm of ``root @ state``."""

    root: Array
    rate: float
    input_gain: float
    readout_gain: float
    feedthrough_gain: float


def contraction(system: LureSystem, witness: Witness, columns: NDArray[np.intp]) -> Contraction:
    """Recompute the rate and gains in the witness's metric; its stated rate is never trusted."""
    metric = witness.metric
    if metric.shape != system.A.shape:
        raise InputError(
            f"The witness's metric has shape {metric.shape}, but the system has "
            f"{system.n_states} states. Use the witness found for this system."
        )
    try:
        root = np.linalg.cholesky(metric).T.astype(np.float64)
    except np.linalg.LinAlgError:
        raise InputError("The witness's metric is not positive definite.") from None
    inverse = np.linalg.inv(root)
    link = system.activation
    into_state, from_state = root @ system.B_w, system.C_v @ inverse
    from_input = system.D_v[:, columns]
    rate = worst_norm(root @ system.A @ inverse, into_state, from_state, link)
    if system.n_units > MAX_LISTED_UNITS and witness.rate < rate:
        # Any further multipliers belong to an RNN's output units, which do not move the state.
        own = Witness(metric, witness.multipliers[: system.n_units], witness.rate)
        rate = witness.rate if own.margin(system) > 0 else rate
    return Contraction(
        root,
        rate,
        worst_norm(root @ system.B[:, columns], into_state, from_input, link),
        worst_norm(system.C @ inverse, system.D_w, from_state, link),
        worst_norm(system.D[:, columns], system.D_w, from_input, link),
    )


def metric_gains(step: Contraction) -> GainSequence:
    """Return the geometric gains of a contraction."""
    first = step.readout_gain * step.input_gain
    return GainSequence.geometric(step.feedthrough_gain, first, step.rate)


def sharpened_gains(
    system: LureSystem, columns: NDArray[np.intp], envelope: GainSequence
) -> GainSequence:
    """Lower the first gains of `envelope` with the impulse response at the middle slope.

    That linear system is followed exactly, with its signs and oscillations. What the units add to
    it is at most half the range of slopes times their inputs, entry by entry. The result is exact
    for a linear system and close for a weakly nonlinear one.
    """
    if not envelope.is_finite:
        return envelope
    n_terms = int(np.clip(12 / (1 - envelope.rate), N_TERMS, _MAX_TERMS))
    low, high = system.activation.min_slope, system.activation.max_slope
    middle, half = (low + high) / 2, (high - low) / 2
    m, p = len(system.C_v), len(columns)
    from_input = system.D_v[:, columns]
    A = system.A + middle * system.B_w @ system.C_v
    # The centred system, from (inputs, unit errors) to (unit inputs, outputs).
    entry = np.hstack([system.B[:, columns] + middle * system.B_w @ from_input, system.B_w])
    readout = np.vstack([system.C_v, system.C + middle * system.D_w @ system.C_v])
    feedthrough = system.D[:, columns] + middle * system.D_w @ from_input
    response = np.empty((n_terms, len(readout), p + m))
    response[0] = np.block([[from_input, np.zeros((m, m))], [feedthrough, system.D_w]])
    for j in range(1, n_terms):
        response[j], entry = readout @ entry, A @ entry

    # Lags run backwards along the columns, so that each convolution is one product.
    spill = half * np.hstack(list(np.abs(response[::-1, :, p:])))
    units = np.zeros((n_terms * m, p))
    extra = np.empty((n_terms, len(system.C), p))
    with np.errstate(over="ignore", invalid="ignore"):
        for j in range(n_terms):
            lags, so_far = spill[:, (n_terms - 1 - j) * m :], units[: (j + 1) * m]
            so_far[j * m :] = np.abs(response[j, :m, :p]) + lags[:m] @ so_far
            extra[j] = lags[m:] @ so_far
        linear = response[:, m:, :p]
        head = np.minimum(
            spectral_norms(np.abs(linear) + extra), spectral_norms(linear) + spectral_norms(extra)
        )
    terms = envelope.terms(n_terms + 1)
    return GainSequence(np.minimum(head, terms[:-1]), terms[-1], envelope.rate)


def steady_ball(
    system: LureSystem, step: Contraction, input_centre: Array, input_radius: float
) -> tuple[Array, float]:
    """Return a ball, in the metric, that holds every steady state for inputs in a ball."""
    centre = np.zeros(system.n_states)
    if not step.rate < 1:
        return centre, np.inf
    for _ in range(min(int(30 / (1 - step.rate)), _ITERATIONS)):
        centre = system.step(centre, input_centre)
    moved = np.linalg.norm(step.root @ (system.step(centre, input_centre) - centre))
    return centre, float(moved + product(step.input_gain, input_radius)) / (1 - step.rate)
