"""The five constants of a class S system (Eringis et al. 2024, Definition 2)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

from stablesysid.display import Summary, Table
from stablesysid.errors import InputError
from stablesysid.stability._norms import spectral_norms
from stablesysid.stability.nonlinear import by_lmi
from stablesysid.stability.result import Stability
from stablesysid.stability.sequences import product
from stablesysid.systems import RNN, RNNPopulation, StackedRNN


@dataclass(frozen=True, eq=False)
class ClassS(Summary):
    r"""Constants :math:`C, \tau, L_v, L_{g,s}, L_{g,v}` such that any two runs satisfy

    .. math::
        |\delta s_t| \le C \tau^t |\delta s_0| + L_v \sum_{k=1}^t \tau^{k-1} |\delta x_{t-k}|,
        \qquad |\delta y_t| \le L_{g,s} |\delta s_t| + L_{g,v} |\delta x_t|.

    The fields are those of `Stability`, but may hold one value for each member of a population,
    and the rate may be 1 or more. Such a rate does not show that the system is of class S.
    """

    overshoot: Any
    rate: Any
    input_gain: Any
    readout_gain: Any
    feedthrough_gain: Any

    def _summary(self) -> Table:
        rows = [[name.replace("_", " "), float(np.max(x))] for name, x in vars(self).items()]
        heading = "largest value in the population" if np.ndim(self.rate) else "value"
        return Table(["constant", heading], rows, caption="Class S constants")


def class_s_constants(
    system: RNN | RNNPopulation | StackedRNN,
    *,
    method: Literal["table", "lmi"] = "table",
    printed: bool = False,
) -> ClassS:
    r"""Return the class S constants of an RNN, a population or a stack.

    Parameters
    ----------
    system : RNN, RNNPopulation or StackedRNN
    method : {"table", "lmi"}
        ``"table"`` uses the norms of the weights, as in Table 1 of Eringis et al. (2024).
        ``"lmi"`` searches for a quadratic metric, and so covers RNNs that are not contractions;
        if it finds none, every constant is infinite.
    printed : bool
        Use the table's printed :math:`L_v = \|B\| / \mathrm{Lip}(\sigma_f)`, for comparison only.
        The valid constant is :math:`\mathrm{Lip}(\sigma_f) \|B\|`.

    Examples
    --------
    >>> constants = class_s_constants(RNN([[0.5]], [[2.0]], [[1.0]], [[0.0]]))
    >>> float(constants.rate), float(constants.input_gain)
    (0.5, 2.0)
    """
    if method not in ("table", "lmi") or (printed and method != "table"):
        raise InputError("method must be 'table' or 'lmi', and only 'table' has a printed form.")
    if isinstance(system, StackedRNN):
        layers = [class_s_constants(one, method=method, printed=printed) for one in system.layers]
        return reduce(in_series, layers)
    if not isinstance(system, RNN | RNNPopulation):
        raise InputError(
            f"Table 1 covers RNNs, not a {type(system).__name__}. Use certify_stability, whose "
            "result has the same five constants."
        )
    if method == "lmi":
        return _from_lmi(system)
    state_slope = system.state_activation.max_slope
    output_slope = system.output_activation.max_slope
    rate = state_slope * spectral_norms(system.A)
    return ClassS(
        overshoot=np.ones_like(rate)[()],
        rate=rate,
        input_gain=(1 / state_slope if printed else state_slope) * spectral_norms(system.B),
        readout_gain=output_slope * spectral_norms(system.C),
        feedthrough_gain=output_slope * spectral_norms(system.D),
    )


def in_series(
    first: ClassS | Stability, second: ClassS | Stability, *, rate: float | None = None
) -> ClassS:
    r"""Return constants for `first` feeding `second`, with the two states stacked.

    A difference passes through both systems, and decays like
    :math:`\sum_k \tau_1^{t-k} \tau_2^{k-1} \le \kappa \tau^t`. For equal rates this is
    :math:`t \tau_1^{t-1}`, so the pair's rate :math:`\tau` must then be strictly larger.
    `GainSequence.then` avoids that loss where only input-output gains are needed.

    Parameters
    ----------
    first, second : ClassS or Stability
    rate : float, optional
        The pair's rate. The default minimises the resulting bound on :math:`\sum_j j g_j`.

    Examples
    --------
    >>> layer = ClassS(1.0, 0.4, 1.0, 1.0, 0.0)
    >>> round(float(in_series(layer, layer).rate), 3)
    0.6
    """
    fast, slow = np.minimum(first.rate, second.rate), np.maximum(first.rate, second.rate)
    if rate is not None and not np.all((rate >= slow) & (rate > fast) & (rate < 1)):
        raise InputError("rate must be below 1, at least the slower rate and above the faster.")
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = np.maximum(slow, (2 * fast + 1) / 3 if rate is None else rate)
        ratio = slow / joint
        # t * ratio^(t-1) peaks at this whole t; the other bound sums a geometric series.
        peak = np.floor(1 / (1 - ratio))
        by_peak = np.where(ratio < 1, peak * ratio ** (peak - 1) / joint, np.inf)
        lag = np.where(slow < 1, np.minimum(by_peak, 1 / (joint - fast)), np.inf)
    coupling = product(product(second.input_gain, first.readout_gain), lag)
    corners = np.broadcast_arrays(
        first.overshoot, 0.0, product(coupling, first.overshoot), second.overshoot
    )
    direct = product(second.input_gain, first.feedthrough_gain)
    return ClassS(
        overshoot=spectral_norms(np.stack(corners, axis=-1).reshape(*corners[0].shape, 2, 2))[()],
        rate=joint,
        input_gain=np.hypot(first.input_gain, direct + product(coupling, first.input_gain)),
        readout_gain=np.hypot(
            second.readout_gain, product(second.feedthrough_gain, first.readout_gain)
        ),
        feedthrough_gain=product(second.feedthrough_gain, first.feedthrough_gain)[()],
    )


def _from_lmi(system: RNN | RNNPopulation) -> ClassS:
    if isinstance(system, RNNPopulation):
        raise InputError("The LMI takes one RNN at a time. Use method='table' for a population.")
    found = by_lmi(system.with_linear_output())
    if not isinstance(found, Stability):
        return ClassS(*[np.inf] * 5)
    slope = system.output_activation.max_slope
    readout, feedthrough = slope * found.readout_gain, slope * found.feedthrough_gain
    return ClassS(found.overshoot, found.rate, found.input_gain, readout, feedthrough)
