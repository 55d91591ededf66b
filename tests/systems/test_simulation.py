import numpy as np
import pytest

from stablesysid import InputError
from stablesysid.systems import (
    ClosedLoop,
    CustomFamily,
    LinearPolicy,
    LureSystem,
    StateEquation,
    lqr,
    rollout,
    simulate,
)

N, P, T = 5, 2, 60


def make_system(kind, rng):
    def draw(*shape):
        return 0.3 * rng.normal(size=shape)

    A, B = draw(N, N), draw(N, P)
    if kind == "lure":
        matrices = [draw(3, N), draw(3, P), draw(N, 4), draw(4, N), draw(4, P), draw(3, 4)]
        return LureSystem(A, B, *matrices, draw(N), draw(4), draw(3), "sigmoid")
    if kind == "custom":
        family = CustomFamily(lambda h, u, theta: np.sin(theta * h) + u @ B.T, N, P, N)
        return family.system(draw(N))
    return StateEquation(A, B, *kind.split())


@pytest.mark.parametrize("feedback", ["none", "linear", "function"])
@pytest.mark.parametrize(
    "kind", ["softplus inside", "leaky_relu:0.5 inside", "leaky_tanh:0.3 outside", "lure", "custom"]
)
def test_simulation_agrees_with_a_plain_loop(kind, feedback, rng):
    system = make_system(kind, rng)
    z, w, state = rng.normal(size=(T, P)), rng.normal(size=(T, N)), rng.normal(size=N)
    K = 0.2 * rng.normal(size=(P, N))
    policy = {"none": None, "linear": LinearPolicy(K), "function": lambda h: np.tanh(K @ h)}
    run = simulate(system, z, noise=w, policy=policy[feedback], initial_state=state)
    for t in range(T):
        u = z[t] + {"none": 0, "linear": -K @ state, "function": np.tanh(K @ state)}[feedback]
        np.testing.assert_allclose(run.inputs[t], u, rtol=1e-12, atol=1e-12)
        np.testing.assert_allclose(run.outputs[t], system.output(state, u), rtol=1e-12, atol=1e-12)
        state = system.step(state, u) + w[t]
        np.testing.assert_allclose(run.states[t + 1], state, rtol=1e-12, atol=1e-12)
    assert np.array_equal(run.excitation, z)
    assert np.array_equal(run.noise, w)


@pytest.mark.parametrize("kind", ["tanh inside", "tanh outside", "lure"])
def test_the_lure_form_of_a_closed_loop_is_the_same_system(kind, rng):
    loop = ClosedLoop(make_system(kind, rng), LinearPolicy(rng.normal(size=(P, N))))
    states, inputs = rng.normal(size=(7, N)), rng.normal(size=(7, P))
    np.testing.assert_allclose(loop.lure().step(states, inputs), loop.step(states, inputs))
    np.testing.assert_allclose(loop.lure().output(states, inputs), loop.output(states, inputs))


def test_lqr_is_the_limit_of_value_iteration(rng):
    A, B = rng.normal(size=(3, 3)), rng.normal(size=(3, 2))
    cost = np.eye(3)
    for _ in range(300):
        K = np.linalg.solve(np.eye(2) + B.T @ cost @ B, B.T @ cost @ A)
        cost = np.eye(3) + K.T @ K + (A - B @ K).T @ cost @ (A - B @ K)
    np.testing.assert_allclose(lqr(A, B).K, K, rtol=1e-9)


def test_lqr_names_an_unreachable_mode():
    with pytest.raises(InputError, match="reach every unstable mode"):
        lqr(2.0, 0.0)


def test_overflow_is_an_error_in_a_simulation_but_not_in_a_rollout():
    system, inputs = StateEquation(1e100, 1.0), np.ones(10)
    assert np.isinf(rollout(system, inputs)[-1, 0])
    with pytest.raises(InputError, match="finite at step 5"):
        simulate(system, inputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"excitation": np.ones((4, 3))}, r"excitation must have shape \(any, 1\)"),
        ({"noise": np.ones((3, 1))}, r"noise must have shape \(4, 1\)"),
        ({"initial_state": [np.inf]}, r"initial_state\[0\] is inf"),
        ({"policy": LinearPolicy(np.ones((2, 2)))}, "policy's K"),
    ],
)
def test_wrong_shapes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        simulate(StateEquation(0.5, 1.0), **{"excitation": np.ones(4), **options})
