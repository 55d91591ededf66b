"""A model's linearisation, handed to python-control."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import root

from stablesysid._arrays import Array, as_vector
from stablesysid.errors import InputError, require_extra
from stablesysid.systems import LureSystem, rollout

if TYPE_CHECKING:
    from stablesysid.analysis.model import Model


def jacobians(system: LureSystem, state: Array, inputs: Array) -> tuple[Array, Array, Array, Array]:
    """Return the derivatives (A, B, C, D) of the step and the output at one point."""
    slopes = system.activation.derivative(
        system.C_v @ state + system.D_v @ inputs + system.unit_bias
    )
    to_state, to_output = system.B_w * slopes, system.D_w * slopes
    return (
        system.A + to_state @ system.C_v,
        system.B + to_state @ system.D_v,
        system.C + to_output @ system.C_v,
        system.D + to_output @ system.D_v,
    )


def to_control(model: "Model", at: Mapping[str, float]) -> Any:
    """Do the work of `Model.to_control`."""
    control = require_extra("control", "control")
    free = model.input_names + (() if model.kind == "free_run" else model.output_names)
    if unknown := [name for name in at if name not in free]:
        raise InputError(f"{unknown[0]!r} does not set the operating point. Use {list(free)}.")
    inputs, outputs = (
        as_vector([at.get(name, model.extents[name].mean) for name in names], "at")
        for names in (model.input_names, model.output_names)
    )
    system = model.system.lure()
    drive = model.drive(np.tile(inputs, (2, 1)), np.tile(outputs, (2, 1)))[1]
    state = outputs if model.kind == "state_equation" else _rest(system, model.state_mean, drive)
    A, B, C, D = jacobians(system, state, drive)
    names, scale = list(model.input_names), model.input_scaling.scale
    if model.kind == "one_step":
        names += [f"previous {name}" for name in model.output_names]
        scale = np.concatenate([scale, model.output_scaling.scale])
    if not names:
        raise InputError("The model has no input to export. Its matrix is model.system.A.")
    restore = model.output_scaling.scale[:, None]
    return control.ss(
        A,
        B / scale,
        restore * C,
        restore * D / scale,
        dt=model.sample_time or True,
        # python-control keeps the full stop for addressing a subsystem's signals.
        inputs=[name.replace(".", "_") for name in names],
        outputs=[name.replace(".", "_") for name in model.output_names],
    )


def _rest(system: LureSystem, start: Array, drive: Array) -> Array:
    """Return the equilibrium under a constant input: near it by running, then onto it."""
    if system.n_units == 0:
        return start  # a linear system has the same derivatives everywhere
    settled = rollout(system, np.tile(drive, (5000, 1)), initial_state=start)[-1]
    guess = settled if np.isfinite(settled).all() else start
    found = root(lambda state: system.step(state, drive) - state, guess)
    if not np.abs(found.fun).max() < 1e-6 * (1 + np.abs(found.x).max()):
        raise InputError("The model has no equilibrium there. Choose another operating point.")
    return found.x
