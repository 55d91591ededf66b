"""Where the steady state lies, and what starting somewhere else costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stablesysid._arrays import Array, as_count, as_vector
from stablesysid.display import Summary, Table
from stablesysid.errors import InputError
from stablesysid.stability import _lure_gains, _rnn_gains
from stablesysid.stability._norms import spectral_norms
from stablesysid.stability.gains import (
    Method,
    Predictor,
    Witnesses,
    gain_sequence,
    layers_of,
    linear_output_form,
)
from stablesysid.stability.sequences import GainSequence, product
from stablesysid.stability.witness import Witness
from stablesysid.systems import RNN, LureSystem, RNNPopulation, StackedRNN

Layer = RNN | RNNPopulation | LureSystem


class _Ball(NamedTuple):
    centre: Array
    radius: float


@dataclass(frozen=True)
class DataConstants(Summary):
    r"""What a bound needs to know about the data: :math:`B^q` and :math:`\bar\theta`."""

    amplitude: float
    dependence: float

    def _summary(self) -> Table:
        return Table(["constant", "value"], list(vars(self).items()), caption="Data constants")


def transient(
    system: Predictor,
    *,
    input_radius: float,
    input_centre: ArrayLike | None = None,
    initial_state: ArrayLike | None = None,
    witness: Witnesses = None,
    warmup: int = 0,
) -> Any:
    r"""Bound the start-up error :math:`\sum_{t \ge \mathrm{warmup}} |p(t|0) - p_t|`.

    Here :math:`p(t|0)` is the output of a run from the initial state, and :math:`p_t` that of the
    steady state, which has seen the whole past. The bound holds for every input that stays within
    `input_radius` of `input_centre` (zero by default), and counts the biases. It is infinite if
    the system is not shown to be stable.

    Parameters
    ----------
    system, witness
        As for `gain_sequence`. A population gives one value for each member.
    initial_state : array, optional
        By default an RNN's own, and zero for a Lur'e system.
    warmup : int
        The number of first steps that are not scored.

    Examples
    --------
    With no input this state settles at 2, and the errors are 2, 1, 1/2, and so on.

    >>> rnn = RNN([[0.5]], [[1.0]], [[1.0]], [[0.0]], [1.0], output_activation="identity")
    >>> round(float(transient(rnn, input_radius=0.0)), 6)
    4.0
    """
    layers = layers_of(system, witness)
    inputs = _input_ball(system, input_centre, input_radius)
    warmup = as_count(warmup, "warmup", 0)
    if initial_state is not None:
        start = as_vector(initial_state, "initial_state", system.n_states)
    else:
        start = getattr(system, "initial_state", np.zeros(system.n_states))
    starts = np.split(start, np.cumsum([layer.n_states for layer, _ in layers]), axis=-1)
    # Term t + 1 of each sequence bounds the output error at time t from one layer's start.
    errors: list[GainSequence] = []
    for depth, (layer, own) in enumerate(layers):
        if errors:
            gains = gain_sequence(layer, witness=own)
            errors = [error.then(gains) for error in errors]
            inputs = _output_ball(*layers[depth - 1], inputs)
            if not np.isfinite(inputs.radius):
                return np.inf
        errors.append(_start_up_errors(layer, own, inputs, starts[depth]))
    return sum(error.tail_sums(warmup + 1)[..., warmup] for error in errors)


def equilibrium_bound(system: RNN | RNNPopulation | StackedRNN) -> Any:
    """Bound the norm of the state at which an RNN settles with zero input.

    Examples
    --------
    >>> round(float(equilibrium_bound(RNN([[0.5]], [[1.0]], [[1.0]], [[0.0]], [1.0]))), 6)
    2.0
    """
    if not isinstance(system, RNN | RNNPopulation | StackedRNN):
        raise InputError(f"equilibrium_bound covers RNNs, not a {type(system).__name__}.")
    layers = system.layers if isinstance(system, StackedRNN) else (system,)
    inputs, norm = _Ball(np.zeros(system.n_inputs), 0.0), np.zeros(())
    for depth, layer in enumerate(layers):
        if depth:
            inputs = _output_ball(layers[depth - 1], None, inputs)
            if not np.isfinite(inputs.radius):
                return np.inf
        enclosure = _rnn_gains.enclose_steady_states(layer, *inputs)
        norm = np.hypot(norm, _rnn_gains.distance_bounds(enclosure, np.zeros(layer.n_states))[1])
    return norm


def data_constants(
    generator: RNN | StackedRNN | LureSystem,
    noise_radius: float,
    *,
    method: Method = "table",
    witness: Witnesses = None,
    printed: bool = False,
) -> DataConstants:
    r"""Return the constants of data that a stable system makes from bounded i.i.d. noise.

    This is Lemma 2 of Eringis et al. (2024). With the generator's gains and
    :math:`|e| \le r`, the dependence is :math:`2 r \sum_j j g_j`, and the amplitude is
    :math:`|y_*| + r \sum_j g_j`, where :math:`y_*` is the steady output for zero noise. A bounded
    output activation caps the amplitude.

    Parameters
    ----------
    generator : RNN, StackedRNN or LureSystem
    noise_radius : float
        A bound on the Euclidean norm of the noise.
    method, witness
        As for `gain_sequence`. The lemma uses ``"table"``; ``"best"`` is never larger.
    printed : bool
        Return the lemma's printed amplitude :math:`2 r \sum_j g_j`, for comparison only. It bounds
        the diameter of the data, and not their norm.

    Examples
    --------
    >>> generator = RNN([[0.5]], [[1.0]], [[1.0]], [[0.0]])
    >>> data_constants(generator, 1.0).dependence
    8.0
    """
    if isinstance(generator, RNNPopulation):
        raise InputError("Data come from one generator. Take one with family.system(params).")
    outputs = _input_ball(generator, None, noise_radius)
    gains = gain_sequence(generator, method=method, witness=witness)
    dependence = float(product(2 * noise_radius, gains.moment))
    if printed or not gains.is_finite:
        return DataConstants(float(product(2 * noise_radius, gains.total)), dependence)
    outputs = _Ball(outputs.centre, 0.0)
    for layer, own in layers_of(generator, witness):
        outputs = _output_ball(layer, own, outputs)
    amplitude = np.linalg.norm(outputs.centre) + outputs.radius + noise_radius * gains.total
    if not isinstance(layer, LureSystem):
        reach = np.abs(layer.output_activation.range).max()
        amplitude = min(amplitude, reach * np.sqrt(layer.n_outputs))
    return DataConstants(float(amplitude), dependence)


def _start_up_errors(
    layer: Layer, witness: Witness | None, inputs: _Ball, start: Array
) -> GainSequence:
    errors = GainSequence([np.inf])
    if not isinstance(layer, LureSystem):
        enclosure = _rnn_gains.enclose_steady_states(layer, *inputs)
        entries, norm = _rnn_gains.distance_bounds(enclosure, start)
        none = np.zeros((*norm.shape, 1, 1))
        by_norm = _rnn_gains.table_gains(layer, norm[..., None, None], none)
        errors = by_norm.minimum(_rnn_gains.entrywise_gains(layer, entries[..., None], none))
    if witness is not None:
        lure, slope = linear_output_form(layer)
        step = _lure_gains.contraction(lure, witness, np.arange(lure.n_inputs))
        centre, radius = _lure_gains.steady_ball(lure, step, *inputs)
        distance = np.linalg.norm(step.root @ (start - centre)) + radius
        first = product(slope * step.readout_gain, distance)
        errors = errors.minimum(GainSequence.geometric(0.0, first, step.rate))
    return errors


def _output_ball(layer: Layer, witness: Witness | None, inputs: _Ball) -> _Ball:
    """Enclose one layer's steady outputs, around its output at a near-equilibrium."""
    if witness is None:
        assert not isinstance(layer, LureSystem), "layers_of demands its witness"
        enclosure = _rnn_gains.enclose_steady_states(layer, inputs.centre, 0.0)
        state, distance = enclosure.centre, _rnn_gains.distance_bounds(enclosure, enclosure.centre)
        error = product(layer.output_activation.max_slope * spectral_norms(layer.C), distance[1])
    else:
        lure, slope = linear_output_form(layer)
        step = _lure_gains.contraction(lure, witness, np.arange(lure.n_inputs))
        state, radius = _lure_gains.steady_ball(lure, step, inputs.centre, 0.0)
        error = product(slope * step.readout_gain, radius)
    assert not isinstance(layer, RNNPopulation), "a population is never a layer of a stack"
    swing = product(gain_sequence(layer, witness=witness).total, inputs.radius)
    return _Ball(layer.output(state, inputs.centre), float(error + swing))


def _input_ball(system: Predictor, centre: ArrayLike | None, radius: float) -> _Ball:
    if not 0 <= radius < np.inf:
        raise InputError(f"The inputs' radius must be finite and not negative, not {radius}.")
    if centre is None:
        return _Ball(np.zeros(system.n_inputs), radius)
    return _Ball(as_vector(centre, "input_centre", system.n_inputs), radius)
