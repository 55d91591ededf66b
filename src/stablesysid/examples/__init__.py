"""The plants and generators that the book experiments on."""

from stablesysid.examples.generator import DataGenerator, rnn_generator
from stablesysid.examples.random_plant import noisy_lqr, nonlinear_norm, unstable_plant
from stablesysid.examples.regression import GaussianRegression, RegressionSample
from stablesysid.examples.tanks import tank_rig

__all__ = [
    "DataGenerator",
    "GaussianRegression",
    "RegressionSample",
    "noisy_lqr",
    "nonlinear_norm",
    "rnn_generator",
    "tank_rig",
    "unstable_plant",
]
