import numpy as np
import pytest
from scipy.optimize import approx_fprime

from stablesysid.examples import GaussianRegression
from stablesysid.montecarlo import estimate

TRUTH = np.array([0.6, 0.0, -0.8])


@pytest.mark.parametrize("link", ["identity", "tanh", "softplus", "leaky_relu:0.5"])
@pytest.mark.parametrize("params", [[0, 0, 0], [1.0, 2.0, 0.5], TRUTH, -2 * TRUTH])
def test_the_exact_gradient_is_the_mean_of_the_sampled_ones(link, params):
    problem = GaussianRegression(TRUTH, noise=0.2, activation=link)
    found = estimate(problem.sample(50_000, np.random.default_rng(0)).sample_gradients(params))
    assert (abs(found.mean - problem.gradient(params)) < 5 * found.standard_error).all()


def test_the_quadrature_is_as_accurate_as_documented_for_a_steep_link():
    nodes = np.linspace(-8, 8, 801)
    plane = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    density = np.exp(-np.sum(plane**2, axis=1) / 2)
    truth, params = np.array([1.5, 0.0]), np.array([3.0, 4.0])
    fitted = np.tanh(plane @ params)
    expected = (density * (fitted - np.tanh(plane @ truth)) * (1 - fitted**2)) @ plane
    found = GaussianRegression(truth, noise=1, activation="tanh").gradient(params)
    np.testing.assert_allclose(found, expected / density.sum(), atol=1e-5)


def test_the_sample_gradient_matches_finite_differences():
    problem = GaussianRegression(TRUTH, noise=0.2, activation="tanh")
    sample = problem.sample(30, np.random.default_rng(1))

    def loss(params):
        return np.mean((sample.targets - np.tanh(sample.inputs @ params)) ** 2) / 2

    expected = approx_fprime(np.ones(3), loss)
    np.testing.assert_allclose(sample.gradient(np.ones(3)), expected, atol=1e-6)
