"""Gain sequences of RNNs, stacks and Lur'e systems."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from stablesysid.errors import InputError
from stablesysid.stability._lure_gains import contraction, metric_gains, sharpened_gains
from stablesysid.stability._rnn_gains import entrywise_gains, table_gains
from stablesysid.stability.sequences import N_TERMS, GainSequence
from stablesysid.stability.witness import Witness
from stablesysid.systems import RNN, LureSystem, RNNPopulation, StackedRNN

Predictor = RNN | RNNPopulation | StackedRNN | LureSystem
Witnesses = Witness | Sequence[Witness | None] | None
Method = Literal["best", "table", "entrywise", "metric"]


def gain_sequence(
    system: Predictor,
    *,
    method: Method = "best",
    witness: Witnesses = None,
    columns: Sequence[int] | None = None,
) -> GainSequence:
    r"""Bound how far a change in each past input can move the output.

    The gains hold for any two runs from one state, and for any two steady states. They are
    infinite if the method cannot show that the system is stable.

    Parameters
    ----------
    system : RNN, RNNPopulation, StackedRNN or LureSystem
        A population gives a batch of sequences.
    method : {"best", "table", "entrywise", "metric"}
        ``"table"`` uses the norms of an RNN's weights (Table 1 of Eringis et al. 2024, corrected).
        ``"entrywise"`` uses :math:`\| |C| |A|^{j-1} |B| \|` with the activations' slopes.
        ``"metric"`` uses the worst single step in the witness's metric. ``"best"`` is the termwise
        minimum of those that apply, sharpened by the impulse response when there is a witness.
    witness : Witness, optional
        Needed for a Lur'e system. For an RNN, that of ``rnn.with_linear_output()``; for a stack,
        a sequence with one witness or None for each layer.
    columns : sequence of int, optional
        Let only these inputs differ between the runs.

    Examples
    --------
    >>> gains = gain_sequence(RNN([[0.5]], [[1.0]], [[1.0]], [[0.25]]))
    >>> round(float(gains.total), 6)
    2.25
    """
    if method not in ("best", "table", "entrywise", "metric"):
        raise InputError(f"Unknown method {method!r}. Choose best, table, entrywise or metric.")
    layers = layers_of(system, witness)
    chosen = _columns(columns, system.n_inputs)
    gains = [
        _layer_gains(layer, own, method, chosen if depth == 0 else np.arange(layer.n_inputs))
        for depth, (layer, own) in enumerate(layers)
    ]
    return reduce(GainSequence.then, gains)


def one_step_gains(
    system: Predictor, *, n_outputs: int | None = None, lags: int = 1, witness: Witnesses = None
) -> GainSequence:
    r"""Return the gains of a predictor that reads past outputs, against the raw record.

    The system's input at time t is :math:`(u_t, y_{t-1}, \dots, y_{t-\mathrm{lags}})`, as
    `with_past_outputs` lays it out, and the gains refer to :math:`x_t = (u_t, y_t)`. An output
    therefore acts a step later than the system's own gains say. A risk bound that misses this
    delay treats dependent losses as independent, and is false. The range of :math:`x` in such a
    bound must cover the outputs too.

    Examples
    --------
    The predictor that repeats the last output has its gain at lag 1, not at lag 0.

    >>> persistence = RNN([[0.0]], [[0.0]], [[0.0]], [[1.0]], output_activation="identity")
    >>> one_step_gains(persistence).terms(3).tolist()
    [0.0, 1.0, 0.0]
    """
    n_outputs = system.n_outputs if n_outputs is None else n_outputs
    n_exogenous = system.n_inputs - lags * n_outputs
    if lags < 1 or n_outputs < 1 or n_exogenous < 0:
        raise InputError(
            f"A system with {system.n_inputs} inputs cannot read {lags} lags of {n_outputs} "
            "outputs. Give the lags that with_past_outputs was given."
        )
    exogenous = gain_sequence(system, witness=witness, columns=range(n_exogenous))
    fed_back = [
        gain_sequence(system, witness=witness, columns=range(start, start + n_outputs)).delayed(lag)
        for lag, start in enumerate(range(n_exogenous, system.n_inputs, n_outputs), start=1)
    ]
    parts = [exogenous, *fed_back]
    n_terms = max(N_TERMS, *(part.head.shape[-1] for part in parts))
    # The lags of y add up; u and y are separate parts of x, so Cauchy-Schwarz joins them.
    from_outputs = sum(part.terms(n_terms + 1) for part in fed_back)
    terms = np.hypot(exogenous.terms(n_terms + 1), from_outputs)
    rate = np.max([part.rate for part in parts], axis=0)
    return GainSequence(terms[..., :-1], terms[..., -1], rate)


def layers_of(
    system: Predictor, witness: Witnesses
) -> list[tuple[RNN | RNNPopulation | LureSystem, Witness | None]]:
    """Pair each layer with its witness, and check that the pairs make sense."""
    if not isinstance(system, Predictor):
        raise InputError(
            f"Gains need an RNN, a population, a stack or a LureSystem, not a "
            f"{type(system).__name__}. Pass system.lure() and its witness."
        )
    layers = system.layers if isinstance(system, StackedRNN) else (system,)
    if witness is None:
        witness = [None] * len(layers)
    witnesses = [witness] if isinstance(witness, Witness) else list(witness)
    if len(witnesses) != len(layers):
        raise InputError(f"Give one witness, or None, for each of the {len(layers)} layers.")
    if isinstance(system, LureSystem) and witnesses[0] is None:
        raise InputError("A LureSystem needs a witness, such as by_lmi(system).witness.")
    if isinstance(system, RNNPopulation) and witnesses[0] is not None:
        raise InputError("A witness belongs to one system. Leave it out for a population.")
    return list(zip(layers, witnesses, strict=True))


def linear_output_form(layer: RNN | RNNPopulation | LureSystem) -> tuple[LureSystem, float]:
    """Return the Lur'e form up to the output's activation, and that activation's largest slope."""
    if isinstance(layer, LureSystem):
        return layer, 1.0
    assert isinstance(layer, RNN), "layers_of gives a population no witness"
    form = layer.with_linear_output().lure()
    assert form is not None
    return form, layer.output_activation.max_slope


def _layer_gains(
    layer: RNN | RNNPopulation | LureSystem,
    witness: Witness | None,
    method: Method,
    columns: NDArray[np.intp],
) -> GainSequence:
    found = []
    if not isinstance(layer, LureSystem):
        entry = layer.state_activation.max_slope * layer.B[..., columns]
        for name, gains_of in (("table", table_gains), ("entrywise", entrywise_gains)):
            if method in ("best", name):
                found.append(gains_of(layer, entry, layer.D[..., columns]))
    if witness is not None and method in ("best", "metric"):
        lure, slope = linear_output_form(layer)
        gains = metric_gains(contraction(lure, witness, columns))
        if method == "best":
            gains = sharpened_gains(lure, columns, gains)
        found.append(gains.scaled(slope))
    if not found:
        needs = "a witness" if method == "metric" else "an RNN"
        raise InputError(f"The method {method!r} needs {needs}. Use method='best'.")
    return reduce(GainSequence.minimum, found)


def _columns(columns: Sequence[int] | None, n_inputs: int) -> NDArray[np.intp]:
    chosen = list(range(n_inputs) if columns is None else columns)
    if len(set(chosen) & set(range(n_inputs))) != len(chosen):
        raise InputError(f"columns must be distinct numbers from 0 to {n_inputs - 1}.")
    return np.array(chosen, dtype=np.intp)
