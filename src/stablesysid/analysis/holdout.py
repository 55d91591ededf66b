"""Score a fitted model on the rows after its prefix, and apply the theorem that fits."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stablesysid._arrays import Array
from stablesysid._training import free_run
from stablesysid.analysis.model import Model
from stablesysid.pacbayes import Certificate, Loss, theorem_c1, theorem_e, theorem_m
from stablesysid.stability import GainSequence, gain_sequence, one_step_gains, transient
from stablesysid.systems import LureSystem
from stablesysid.trajectory import Trajectory

_WARMUPS = (0, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)


@dataclass(frozen=True)
class HoldOut:
    """A formula's certificate, with the first scored row and the errors from there on."""

    certificate: Certificate
    first: int
    errors: Array


def pathwise(
    model: Model, run: Trajectory, n_prefix: int, loss: Loss, confidence: float
) -> HoldOut:
    """Apply Theorem M. It needs no restart, so the predictor runs through the whole record."""
    start = int(model.kind == "one_step")
    outputs, predictions = run.outputs[n_prefix:], _predict(model, run)[n_prefix - start :]
    certificate = theorem_m(
        loss,
        empirical_loss=float(loss(outputs, predictions).mean()),
        n_steps=len(outputs),
        confidence=confidence,
        baseline=loss.best_constant(outputs),
    )
    return HoldOut(certificate, n_prefix, outputs - predictions)


def stationary(
    model: Model,
    run: Trajectory,
    n_prefix: int,
    loss: Loss,
    confidence: float,
    *,
    memory: int | None,
    dependence: float | None,
) -> HoldOut:
    """Apply Theorem E for a memory, or C1 for a dependence. The model must have its limits."""
    names = model.input_names + (model.output_names if model.kind == "one_step" else ())
    low, high = np.array([model.limits[name] for name in names]).T
    offset, scale = _input_scaling(model)
    low, high = (low - offset) / scale, (high - offset) / scale
    # A dependence is declared in the file's units. A memory has none, so scaled inputs serve.
    if dependence is None:
        assert memory is not None
        theorem, unit = partial(theorem_e, memory=memory), np.ones_like(scale)
    else:
        theorem, unit = partial(theorem_c1, dependence=dependence), scale
    bound = partial(
        theorem,
        loss,
        record_gains(model, unit),
        input_diameter=float(np.linalg.norm((high - low) * unit)),
        confidence=confidence,
    )

    rest = run[n_prefix + (memory or 0) :]
    predictions = _predict(model, rest)
    n_rows = len(predictions)
    system = _in_output_units(model, np.ones_like(scale))
    start_up = {
        warmup: transient(
            system,
            input_centre=(low + high) / 2,
            input_radius=float(np.linalg.norm(high - low) / 2),
            initial_state=model.state_mean,
            witness=model.witness,
            warmup=warmup,
        )
        for warmup in _WARMUPS
        if warmup <= n_rows // 2
    }
    # The warm-up is chosen for the loss that validation on the prefix leads us to expect.
    expected = min(float(np.sum((model.noise * model.output_scaling.scale) ** 2)), loss.ceiling)
    forecast = {
        warmup: bound(empirical_loss=expected, n_steps=n_rows - warmup, transient=cost).bound
        for warmup, cost in start_up.items()
    }
    # Of those that are as good, a longer one keeps the start out of the measured loss.
    good = [warmup for warmup, value in forecast.items() if value < 1.005 * min(forecast.values())]
    warmup = max([warmup for warmup in good if warmup <= 100], default=good[0])
    outputs, predictions = rest.outputs[warmup - n_rows :], predictions[warmup:]
    certificate = bound(
        empirical_loss=float(loss(outputs, predictions).mean()),
        n_steps=len(outputs),
        transient=start_up[warmup],
        baseline=loss.best_constant(outputs),
    )
    return HoldOut(certificate, run.n_steps - len(outputs), outputs - predictions)


def record_gains(model: Model, unit: Array) -> GainSequence:
    """Return the gains from the record, at `unit` per scaled input, to the user's outputs."""
    gains_of = one_step_gains if model.kind == "one_step" else gain_sequence
    return gains_of(_in_output_units(model, unit), witness=model.witness)


def echo_length(model: Model, errors: Array) -> int:
    """Return the lag beyond which typical inputs move a prediction by little beside its errors."""
    gains = record_gains(model, np.ones(model.system.n_inputs))
    reach = gains.tail_sums(len(errors)) * np.sqrt(model.system.n_inputs)
    return int(np.sum(reach > 0.1 * errors.std(axis=0).min()))


def _input_scaling(model: Model) -> tuple[Array, Array]:
    parts = [model.input_scaling] + [model.output_scaling] * (model.kind == "one_step")
    return np.concatenate([p.offset for p in parts]), np.concatenate([p.scale for p in parts])


def _in_output_units(model: Model, unit: Array) -> LureSystem:
    """Rescale inputs and outputs, up to offsets. The witness involves neither, so it holds."""
    system, scale = model.system.lure(), model.output_scaling.scale[:, None]
    return replace(
        system,
        B=system.B / unit,
        D_v=system.D_v / unit,
        C=scale * system.C,
        D=scale * system.D / unit,
        D_w=scale * system.D_w,
    )


def _predict(model: Model, run: Trajectory) -> Array:
    """Run from the mean state. One step ahead, the first row has no past and gets no prediction."""
    drive = model.drive(run.inputs, run.outputs)[int(model.kind == "one_step") :]
    return model.output_scaling.restore(free_run(model.system.lure(), drive, model.state_mean))
