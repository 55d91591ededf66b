from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from stablesysid import InputError
from stablesysid.stability import (
    Witness,
    by_contraction,
    by_lmi,
    by_lyapunov,
    by_powers,
    certify_stability,
    from_witness,
    measure_forgetting,
)
from stablesysid.systems import CustomFamily, LureSystem, StateEquation, simulate

JORDAN = LureSystem([[0.8, 3.0], [0.0, 0.8]], [[0.0], [1.0]])


def random_lure(rng, name):
    n, m = rng.integers(1, 5, size=2)
    shapes = [(n, n), (n, 2), (2, n), (2, 2), (n, m), (m, n), (m, 2), (2, m)]
    return LureSystem(*(0.35 * rng.normal(size=shape) for shape in shapes), activation=name)


def printed_inequality(system, witness):
    """The LMI in its three-block form, written without the library's change of coordinates."""
    a, b = system.activation.min_slope, system.activation.max_slope
    P, L, C = witness.metric, np.diag(witness.multipliers), system.C_v
    return np.block(
        [
            [witness.rate**2 * P + 2 * a * b * C.T @ L @ C, -(a + b) * C.T @ L, system.A.T @ P],
            [-(a + b) * L @ C, 2 * L, system.B_w.T @ P],
            [P @ system.A, P @ system.B_w, P],
        ]
    )


@pytest.mark.parametrize("name", ["relu", "leaky_relu:0.5", "sigmoid", "identity"])
def test_no_pair_of_runs_exceeds_the_constants(name, rng):
    methods = set()
    for _ in range(6):
        system = random_lure(rng, name)
        for method in (by_contraction, by_lmi, by_powers):
            if not (proof := method(system)):
                continue
            methods.add(method)
            assert proof.recheck(system) > 0
            one, two = (
                simulate(
                    system, rng.normal(size=(40, 2)), initial_state=rng.normal(size=system.n_states)
                )
                for _ in range(2)
            )
            ds, du, dy = (
                np.linalg.norm(getattr(one, part) - getattr(two, part), axis=1)
                for part in ("states", "inputs", "outputs")
            )
            bound = proof.overshoot * ds[0]
            for t in range(40):
                assert dy[t] <= proof.readout_gain * ds[t] + proof.feedthrough_gain * du[t] + 1e-12
                bound = proof.rate * bound + proof.input_gain * du[t]
                assert ds[t + 1] <= bound + 1e-12
    assert {by_contraction, by_lmi} <= methods


@pytest.mark.parametrize("name", ["tanh", "leaky_relu:0.5", "sigmoid"])
def test_the_margin_has_the_sign_of_the_printed_inequality(name, rng):
    signs = set()
    while len(signs) < 2 or rng.random() < 0.7:
        system = random_lure(rng, name)
        if not (proof := by_lmi(system)):
            continue
        for rate in rng.uniform(0.5 * proof.rate, 1, 10):
            witness = replace(proof.witness, rate=rate)
            holds = np.linalg.eigvalsh(printed_inequality(system, witness))[0] > 0
            assert (witness.margin(system) > 0) == holds
            signs.add(holds)
        slopes = (system.activation.min_slope, system.activation.max_slope)
        root = np.linalg.cholesky(proof.witness.metric).T
        for vertex in product(slopes, repeat=system.n_units):
            jacobian = system.A + system.B_w * vertex @ system.C_v
            assert np.linalg.norm(root @ jacobian @ np.linalg.inv(root), 2) < proof.rate


def test_the_lmi_finds_the_spectral_radius_of_a_non_negative_matrix(rng):
    # Perron and Frobenius: a diagonal metric brings the norm down to the spectral radius.
    A = rng.random((4, 4)) * np.outer([1, 5, 25, 125], [1, 1 / 5, 1 / 25, 1 / 125])
    A *= 0.8 / np.abs(np.linalg.eigvals(A)).max()
    system = StateEquation.additive(A, "relu")
    assert not by_contraction(system)
    assert 0.8 < by_lmi(system).rate < 0.82
    assert not by_lmi(system, rate=0.79)


def test_powers_give_the_exact_overshoot_of_a_jordan_block():
    def norm(t):
        diagonal, corner = 0.8**t, 3 * t * 0.8 ** (t - 1)
        return (corner + np.hypot(corner, 2 * diagonal)) / 2

    exact = max(norm(t) / 0.9**t for t in range(500))
    assert by_powers(JORDAN, rate=0.9).overshoot == pytest.approx(exact)
    assert by_lyapunov(JORDAN, rate=0.9).overshoot > exact
    worst = measure_forgetting(JORDAN, [[0.0, 1.0]], np.zeros(100)) / 0.9 ** np.arange(101)
    assert 0.99 * exact < worst.max() <= exact


def test_not_certified_is_kept_apart_from_unstable():
    assert certify_stability(StateEquation(2 * np.eye(2), np.eye(2))).unstable
    # Its states are non-negative after one step and zero after two, yet the LMI cannot see that.
    stable = certify_stability(StateEquation(-2.0, 0.0, "relu"))
    own = certify_stability(CustomFamily(lambda h, u, theta: theta * h, 1, 1, 1).system([0.5]))
    for verdict in (stable, own, by_powers(JORDAN, rate=0.7)):
        assert not verdict.certified
        assert not verdict.unstable
        assert "does not mean unstable" in str(verdict)


@pytest.mark.parametrize(
    "witness",
    [
        Witness(np.eye(2), [], 0.9),
        Witness(-np.eye(2), [], 0.9),
        Witness(np.diag([1, 1e4]), [], 1.0),
    ],
)
def test_a_false_witness_is_refused(witness):
    with pytest.raises(InputError, match="does not prove"):
        from_witness(JORDAN, witness)
