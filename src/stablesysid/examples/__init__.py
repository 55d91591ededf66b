"""The plants and generators that the book experiments on."""

from stablesysid.examples.generator import DataGenerator, rnn_generator
from stablesysid.examples.random_plant import noisy_lqr, nonlinear_norm, unstable_plant

__all__ = ["DataGenerator", "noisy_lqr", "nonlinear_norm", "rnn_generator", "unstable_plant"]
