from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stablesysid._training.descent import certified
from stablesysid._training.network import free_entries
from stablesysid._training.newton import Expansion


@pytest.fixture
def iterate(random_network):
    """A certified network whose units do act."""
    network = random_network()
    idle = network.weights.copy()
    idle[:, network.shape.units] = 0.0
    start = certified(replace(network, weights=idle), True)
    weights = idle + 0.3 * (network.weights - idle)
    assert np.isfinite(start.barrier.value(weights, start.proof, 1.0))
    return replace(start, network=replace(network, weights=weights))


def moved(iterate, step):
    count = len(free_entries(iterate.network.shape)[0])
    return iterate.network.moved(step[:count], 0.0).weights, iterate.proof + step[count:]


def test_a_finite_barrier_implies_the_dissipation_inequality(iterate, rng):
    system, metric = iterate.network.system(), iterate.barrier.metric(iterate.proof)
    output_weight, input_weight, squared_rate = iterate.proof[-3:]
    states, inputs = rng.normal(size=(2, 5000, 3)), rng.normal(size=(2, 5000, 2))

    def energy(pair, weight):
        return np.einsum("ti,ij,tj->t", pair[0] - pair[1], weight, pair[0] - pair[1])

    after = energy(system.step(states, inputs), metric)
    after += output_weight * energy(system.output(states, inputs), np.eye(2))
    assert (
        after < squared_rate * energy(states, metric) + input_weight * energy(inputs, np.eye(2))
    ).all()


def test_an_unstable_model_has_no_proof(iterate):
    weights = iterate.network.weights.copy()
    weights[:3, :3] = 1.001 * np.eye(3)
    assert iterate.barrier.value(weights, iterate.proof, 1.0) == np.inf
    assert iterate.barrier.first_proof(weights) is None


def test_derivatives_match_finite_differences(iterate, rng):
    barrier, weights, proof = iterate.barrier, iterate.network.weights, iterate.proof
    gradient, _ = Expansion(barrier, weights, proof, 2.0).derivatives()
    steps = 1e-6 * np.eye(len(gradient))
    differences = [
        barrier.value(*moved(iterate, h), 2.0) - barrier.value(*moved(iterate, -h), 2.0)
        for h in steps
    ]
    assert_allclose(gradient, np.array(differences) / 2e-6, rtol=1e-4, atol=1e-5)

    def matrix(step):
        return barrier.matrix(*moved(iterate, step))

    inverse = np.linalg.inv(matrix(0 * gradient))
    slopes = np.array([inverse @ (matrix(h) - matrix(-h)) / 2e-6 for h in steps])
    expansion = Expansion(barrier, weights, proof, 0.0)
    assert_allclose(
        expansion.derivatives()[1], np.einsum("aij,bji->ab", slopes, slopes), rtol=1e-5, atol=1e-5
    )

    step = rng.normal(size=len(gradient))
    second = inverse @ (matrix(step) + matrix(-step) - 2 * matrix(0 * step)) / 2
    bend = expansion.bend(step[: -barrier.size], step[-barrier.size :])
    assert_allclose(bend, np.einsum("aij,ji->a", slopes, second), rtol=1e-5, atol=1e-4)
