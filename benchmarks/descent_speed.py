"""Time gradient descent on Section 7's plant against its matrix products and against JAX."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from timing import fastest_seconds, require_agreement

from stablesysid.examples import noisy_lqr, unstable_plant
from stablesysid.identify import (
    OneStepLoss,
    gradient_descent,
    levenberg_marquardt,
    preconditioned_descent,
)
from stablesysid.systems import EntrywiseFamily, simulate

jax.config.update("jax_enable_x64", True)

N_STATES, N_INPUTS, N_STEPS = 80, 50, 2000
PAPER_STEP = 0.1
ACTIVATIONS = {"leaky": "leaky_relu:0.5", "softplus": "softplus"}


def _problem(kind):
    rng = np.random.default_rng(0)
    plant = unstable_plant(rng, activation=ACTIVATIONS[kind])
    noise = 0.1 * rng.normal(size=(N_STEPS, N_STATES))
    excitation = rng.normal(size=(N_STEPS, N_INPUTS))
    run = simulate(plant, excitation, noise=noise, policy=noisy_lqr(plant, rng))
    return plant, run, EntrywiseFamily(N_STATES, N_INPUTS, plant.activation)


@partial(jax.jit, static_argnames=("kind", "n_iterations"))
def _jax_descent(features, targets, step_size, *, kind, n_iterations):
    """The whole loop in one compiled call, with the gradient written out by hand."""
    transposed = features.T

    def step(_, columns):
        argument = features @ columns
        if kind == "leaky":
            slope = jnp.where(argument >= 0, 1.0, 0.5)
            value = slope * argument
        else:
            small = jnp.exp(-jnp.abs(argument))
            value = jnp.maximum(argument, 0) + jnp.log1p(small)
            slope = jnp.where(argument > 0, 1.0, small) / (1 + small)
        return columns - step_size / len(features) * (transposed @ (slope * (value - targets)))

    start = jnp.zeros((features.shape[1], targets.shape[1]))
    return jax.lax.fori_loop(0, n_iterations, step, start).T.ravel()


def _peer(run, kind, step_size, n_iterations):
    data = jnp.hstack([run.states[:-1], run.inputs]), jnp.asarray(run.states[1:])
    call = partial(_jax_descent, *data, step_size, kind=kind, n_iterations=n_iterations)
    return lambda: np.asarray(call())


def measure_step(kind, n_iterations=100, repeats=15):
    """Time whole calls of ``gradient_descent``, history and checks included."""
    _, run, family = _problem(kind)
    loss, step_size = OneStepLoss(family, run), PAPER_STEP if kind == "leaky" else 0.01
    features = np.hstack([loss.states, loss.inputs])
    rows = np.random.default_rng(0).normal(size=(N_STATES, N_STATES + N_INPUTS))
    arguments, gradient = np.empty((N_STEPS, N_STATES)), np.empty_like(rows)

    def products():
        for _ in range(n_iterations):
            np.matmul(features, rows.T, out=arguments)
            np.matmul(arguments.T, features, out=gradient)

    def ours():
        return gradient_descent(loss, step_size, n_iterations).params

    peer = _peer(run, kind, step_size, n_iterations)
    require_agreement(f"{kind} descent", ours(), peer())
    seconds = fastest_seconds({"ours": ours, "products": products, "jax": peer}, repeats)
    return {
        f"step_over_gemm_{kind}": seconds["ours"] / seconds["products"],
        f"step_over_gemm_{kind}_jax": seconds["jax"] / seconds["products"],
        f"step_{kind}_seconds": seconds["ours"] / n_iterations,
    }


def measure_solve(repeats=7):
    """Time each solver to the first iterate after which A's error stays within 5% of the best."""
    plant, run, family = _problem("leaky")
    loss = OneStepLoss(family, run)

    def error(params):
        return np.sum((family.split(params)[0] - plant.A) ** 2)

    best = error(levenberg_marquardt(loss).params)

    def steps_needed(fit):
        outside = np.abs(fit.history.records / best - 1) > 0.05
        if outside[-1]:
            raise RuntimeError("A solver did not come within 5% of the minimiser's error.")
        return int(np.flatnonzero(outside)[-1]) + 1

    n_plain = steps_needed(gradient_descent(loss, PAPER_STEP, 2000, record=error))
    n_ours = steps_needed(preconditioned_descent(loss, 50, record=error))
    peer = _peer(run, "leaky", PAPER_STEP, n_plain)
    require_agreement("plain descent", gradient_descent(loss, PAPER_STEP, n_plain).params, peer())

    def ours():
        return preconditioned_descent(OneStepLoss(family, run), n_ours).params

    seconds = fastest_seconds({"ours": ours, "jax": peer}, repeats)
    return {
        "solve_speedup": seconds["jax"] / seconds["ours"],
        "solve_seconds": seconds["ours"],
        "solve_jax_seconds": seconds["jax"],
        "solve_steps": n_ours,
        "solve_jax_steps": n_plain,
    }
