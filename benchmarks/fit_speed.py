"""CPU time of the default certified fit, selection included, against one jax-sysid fit.

The peer is a residual network as in jax-sysid's documentation. It is given the order, the weight
decay and the feed-through that suit each record, so it pays for no selection.
"""

import contextlib
import io
import time

import accuracy
import jax
import jax.numpy as jnp
import numpy as np
import records
from jax_sysid.models import Model

N_UNITS = 16
# record: states, weight decay, feed-through
SETTINGS = {
    "tanks": (2, 1e-4, False),
    "silverbox-8192": (2, 1e-7, True),
    "dryer": (4, 1e-4, False),
}


# jax-sysid passes ``u`` by name.
def _next_state(state, u, params):
    A, B, _, _, inner, outer, unit_bias, bias = params[:8]
    units = jnp.tanh(inner @ jnp.concatenate([state, u]) + unit_bias)
    return A @ state + B @ u + outer @ units + bias


def _peer(n, p, q, feedthrough, rng):
    def output(state, u, params):
        C, D = params[2:4]
        inner, outer, unit_bias, bias = params[8:]
        direct = D @ u if feedthrough else 0.0
        return C @ state + direct + outer @ jnp.tanh(inner @ state + unit_bias) + bias

    def small(*shape):
        return 0.1 * rng.normal(size=shape)

    def layer(n_read, n_written):
        weights = [small(N_UNITS, n_read), small(n_written, N_UNITS)]
        return [*weights, np.zeros(N_UNITS), np.zeros(n_written)]

    model = Model(n, q, p, state_fcn=jax.jit(_next_state), output_fcn=jax.jit(output))
    linear = [0.5 * np.eye(n), small(n, p), small(q, n), np.zeros((q, p))]
    model.init(params=[*linear, *layer(n + p, n), *layer(n, q)])
    return model


def peer_trial(name, record, seed):
    """Fit jax-sysid once, and return its CPU time and its error on each test set."""
    order, decay, feedthrough = SETTINGS[name]
    u, y = record.train.inputs, record.train.outputs

    def scaled(run):
        return (run.inputs - u.mean(0)) / u.std(0), (run.outputs - y.mean(0)) / y.std(0)

    model = _peer(order, u.shape[1], y.shape[1], feedthrough, np.random.default_rng(seed))
    model.loss(rho_x0=decay, rho_th=decay)
    model.optimization(adam_epochs=1000, lbfgs_epochs=2000, iprint=-1)
    errors = {}
    with contextlib.redirect_stdout(io.StringIO()):
        inputs, outputs = scaled(record.train)
        start = time.process_time()
        model.fit(outputs, inputs)
        seconds = time.process_time() - start
        for test_name, test in record.tests.items():
            inputs, outputs = scaled(test)
            warm = slice(records.WARMUP)
            state = model.learn_x0(inputs[warm], outputs[warm], verbosity=False)
            simulated = np.asarray(model.predict(state, inputs)[0]) * y.std(0) + y.mean(0)
            errors[test_name] = records.rmse(simulated, test).tolist()
    return {"cpu_seconds": seconds, "rmse": errors}


def measure(data_dir, seed=0):
    """Return ``fit_speedup``, and under ``fits`` both sides' time and test error on each record.

    Our kernels are compiled beforehand, since they are cached on disk. JAX compiles in each fit.
    """
    jax.config.update("jax_enable_x64", True)
    accuracy.compile_kernels()
    fits = {}
    for name in SETTINGS:
        record = records.load(name, data_dir)
        ours = accuracy.trial(record, seed)
        if not ours["certified"]:
            raise RuntimeError(f"The fit of {name} is not certified, so its time is no result.")
        fits[name] = {"stablesysid": ours, "jax_sysid": peer_trial(name, record, seed)}
    our_seconds, their_seconds = (
        sum(pair[side]["cpu_seconds"] for pair in fits.values())
        for side in ("stablesysid", "jax_sysid")
    )
    return {"fit_speedup": their_seconds / our_seconds, "fits": fits}
