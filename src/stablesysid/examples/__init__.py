"""The plants and generators that the book experiments on."""

from stablesysid.examples.random_plant import noisy_lqr, nonlinear_norm, unstable_plant

__all__ = ["noisy_lqr", "nonlinear_norm", "unstable_plant"]
