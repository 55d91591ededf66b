"""Time the RNN kernels against jit-compiled JAX, in float64, after checking that they agree.

Needs the ``benchmark`` extra. JAX gets several formulations, and its fastest one counts.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from timing import fastest_seconds, require_agreement

from stablesysid.examples import rnn_generator
from stablesysid.pacbayes import stable_prior
from stablesysid.systems import RNNFamily

jax.config.update("jax_enable_x64", True)


def measure_population(n_members: int = 4096, n_steps: int = 10_000, repeats: int = 7) -> dict:
    """Time the mean square losses of two-state RNNs with ReLU states and a tanh output."""
    rng = np.random.default_rng(0)
    family = RNNFamily(2, 1, 1)
    record = rnn_generator().sample(n_steps, rng)
    params = stable_prior(family, 0.5, max_rate=0.95, radius=3.0).sample(n_members, rng)
    data = [jnp.asarray(x) for x in (params.T, record.inputs[:, 0], record.outputs[:, 0])]
    peers = {
        f"scan, unroll {unroll}": partial(jax.jit(partial(_population, unroll=unroll)), *data)
        for unroll in (1, 4, 16)
    }
    ours = partial(family.losses, params, record.inputs, record.outputs)
    return _compare("population", ours, peers, repeats)


def measure_gradient(n_states: int = 8, n_steps: int = 100_000, repeats: int = 15) -> dict:
    """Time the mean square loss and its gradient for one tanh RNN."""
    rng = np.random.default_rng(0)
    family = RNNFamily(n_states, 1, 1, state_activation="tanh", output_activation="tanh")
    record = rnn_generator().sample(n_steps, rng)
    params = 0.5 / np.sqrt(n_states) * rng.standard_normal(family.n_params)
    data = [jnp.asarray(x) for x in (params, record.inputs[:, 0], record.outputs[:, 0])]
    peers = {}
    for loss in (_loss_in_scan, _loss_after_scan):
        for unroll in (1, 4):
            compiled = jax.jit(jax.value_and_grad(partial(loss, n=n_states, unroll=unroll)))
            peers[f"{loss.__name__[1:].replace('_', ' ')}, unroll {unroll}"] = partial(
                compiled, *data
            )
    ours = partial(family.loss_and_gradient, params, record.inputs, record.outputs)
    return _compare("gradient", ours, peers, repeats)


def _population(params: Any, inputs: Any, outputs: Any, *, unroll: int) -> Any:
    """Every weight is a vector over the members, so that XLA fuses a step into plain loops."""
    a11, a12, a21, a22, b1, b2, bias1, bias2, c1, c2, d, bias, start1, start2 = params

    def step(carry: Any, row: Any) -> Any:
        (s1, s2, total), (x, y) = carry, row
        error = jnp.tanh(c1 * s1 + c2 * s2 + d * x + bias) - y
        next1 = jnp.maximum(a11 * s1 + a12 * s2 + b1 * x + bias1, 0)
        next2 = jnp.maximum(a21 * s1 + a22 * s2 + b2 * x + bias2, 0)
        return (next1, next2, total + error**2), None

    start = (start1, start2, jnp.zeros_like(d))
    return jax.lax.scan(step, start, (inputs, outputs), unroll=unroll)[0][2] / len(inputs)


def _weights(params: Any, n: int) -> list:
    A, *rest = jnp.split(params, np.cumsum([n * n, n, n, n, 1, 1]))
    return [A.reshape(n, n), *rest]


def _loss_in_scan(params: Any, inputs: Any, outputs: Any, *, n: int, unroll: int) -> Any:
    A, B, state_bias, C, D, output_bias, start = _weights(params, n)

    def step(state: Any, x: Any) -> Any:
        return jnp.tanh(A @ state + B * x + state_bias), C @ state

    readouts = jax.lax.scan(step, start, inputs, unroll=unroll)[1]
    return jnp.mean((jnp.tanh(readouts + D * inputs + output_bias) - outputs) ** 2)


def _loss_after_scan(params: Any, inputs: Any, outputs: Any, *, n: int, unroll: int) -> Any:
    A, B, state_bias, C, D, output_bias, start = _weights(params, n)

    def step(state: Any, drive: Any) -> Any:
        return jnp.tanh(A @ state + drive), state

    states = jax.lax.scan(step, start, inputs[:, None] * B + state_bias, unroll=unroll)[1]
    return jnp.mean((jnp.tanh(states @ C + D * inputs + output_bias) - outputs) ** 2)


def _compare(name: str, ours: Callable, peers: dict[str, Callable], repeats: int) -> dict:
    expected = _flat(ours())
    difference = max(require_agreement(name, expected, _flat(peer())) for peer in peers.values())
    contenders = {
        label: lambda work=work: jax.block_until_ready(work())
        for label, work in {"ours": ours, **peers}.items()
    }
    seconds = fastest_seconds(contenders, repeats)
    fastest = min(peers, key=seconds.__getitem__)
    return {
        f"{name}_speedup": seconds[fastest] / seconds["ours"],
        f"{name}_seconds": seconds["ours"],
        f"{name}_jax_seconds": seconds[fastest],
        f"{name}_jax_form": fastest,
        f"{name}_difference": float(difference),
    }


def _flat(result: Any) -> np.ndarray:
    return np.concatenate([np.ravel(part) for part in jax.tree.leaves(result)])
