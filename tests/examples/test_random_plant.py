import numpy as np
import pytest

from stablesysid.examples import noisy_lqr, nonlinear_norm, unstable_plant
from stablesysid.identify import OneStepLoss, cramer_rao, preconditioned_descent
from stablesysid.systems import EntrywiseFamily, activation, simulate


def test_the_policy_stabilises_a_plant_with_ten_unstable_modes(rng):
    plant = unstable_plant(rng)
    assert np.sum(np.abs(np.linalg.eigvals(plant.A)) > 1 - 1e-12) in (10, 11)  # a pair may tie
    assert np.abs(np.linalg.eigvals(plant.A - plant.B @ noisy_lqr(plant, rng).K)).max() < 1


@pytest.mark.parametrize("name", ["relu", "leaky_relu:0.5", "identity"])
def test_the_nonlinear_norm_agrees_with_a_search_round_the_circle(name, rng):
    A, angles = rng.normal(size=(5, 2)), np.linspace(0, 2 * np.pi, 20_000)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    searched = np.linalg.norm(activation(name)(circle @ A.T), axis=1).max()
    assert nonlinear_norm(A, name, rng) == pytest.approx(searched, rel=1e-6)


@pytest.mark.parametrize("leak", [0, 0.5, 0.8, 1])
def test_leaky_relu_errors_are_within_15_percent_of_the_floor(leak, rng):
    plant = unstable_plant(rng, activation=f"leaky_relu:{leak}")
    run = simulate(
        plant,
        rng.normal(size=(2000, 50)),
        noise=0.1 * rng.normal(size=(2000, 80)),
        policy=noisy_lqr(plant, rng),
    )
    family = EntrywiseFamily(80, 50, plant.activation)
    loss, truth = OneStepLoss(family, run), family.params(plant)
    fit = preconditioned_descent(loss, 400, tolerance=1e-5)
    ratio = np.sum((fit.params - truth) ** 2) / cramer_rao(loss, truth, 0.1).sum()
    assert 0.85 < ratio < 1.15
