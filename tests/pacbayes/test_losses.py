import numpy as np
import pytest
from scipy.optimize import minimize

from stablesysid.errors import InputError
from stablesysid.pacbayes import absolute_loss, clipped_loss, softmax_loss, square_loss


def draw(loss, rng):
    if loss.name == "softmax":
        corners = np.sign(rng.normal(size=(5000, 3))) * rng.uniform(0.5, 1, (5000, 3)) ** 0.1
        return rng.dirichlet([0.1] * 3, 5000), loss.limit * corners
    return rng.uniform(-1, 1, (2, 5000, 1))


@pytest.mark.parametrize(
    "loss",
    [square_loss(2), absolute_loss(2), clipped_loss(0.7), softmax_loss(3, 0.3), softmax_loss(3, 4)],
)
def test_range_and_lipschitz_constant_hold_and_are_nearly_attained(loss):
    rng = np.random.default_rng(0)
    (y, p), (far_y, far_p) = draw(loss, rng), draw(loss, rng)
    values, slopes = loss(y, p), []
    assert values.min() >= 0
    assert 0.9 * loss.ceiling < values.max() <= loss.ceiling
    for step_y, step_p in [(1, 1), (1e-3, 0), (0, 1e-3)]:
        dy, dp = step_y * (far_y - y), step_p * (far_p - p)
        distance = np.linalg.norm(dy, axis=1) + np.linalg.norm(dp, axis=1)
        slopes.append(np.max(np.abs(loss(y + dy, p + dp) - values) / distance))
    assert 0.6 * loss.lipschitz < max(slopes) <= loss.lipschitz * (1 + 1e-6)


def test_a_population_of_predictions_is_scored_at_once():
    predictions = np.array([[[3.0, 4.0]], [[0.0, 1.0]]])
    assert square_loss(5)(np.zeros((1, 2)), predictions).tolist() == [[25.0], [1.0]]


@pytest.mark.parametrize("loss", [square_loss(20), absolute_loss(20), clipped_loss(1.5)])
def test_best_constant_matches_a_grid_search_on_two_clusters(loss):
    rng = np.random.default_rng(1)
    outputs = np.concatenate([rng.normal(-4, 1, 300), rng.normal(4, 0.3, 400)])
    grid = np.linspace(-6, 6, 2401)[:, None, None] * np.ones((700, 1))
    assert loss.best_constant(outputs) == pytest.approx(loss(outputs, grid).mean(1).min(), rel=1e-4)


def test_best_constant_logits():
    labels, loss = np.random.default_rng(2).dirichlet([1, 2, 3], 50), softmax_loss(3, 10)
    best = minimize(lambda logits: loss(labels, np.tile(logits, (50, 1))).mean(), np.zeros(3))
    assert loss.best_constant(labels) == pytest.approx(best.fun)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: square_loss(1)([2.0], [0.0]), "exceeds the limit"),
        (lambda: clipped_loss(1)([2.0], [np.nan]), "finite"),
        (lambda: clipped_loss(1)([2.0, 1.0], [0.0]), "shape"),
        (lambda: clipped_loss(0), "positive"),
        (lambda: softmax_loss(2, 1)([[0.5, 0.5]], [[2.0, 0.0]]), "logit"),
        (lambda: softmax_loss(2, 1)([[0.5, 0.6]], [[0.0, 0.0]]), "sum to 1"),
        (lambda: softmax_loss(2, 1)([[1.0, 0, 0]], [[0.0, 0, 0]]), "3 classes"),
    ],
)
def test_values_outside_the_constants_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
