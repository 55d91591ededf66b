"""Identification from measured states: Sattar and Oymak's estimator and its theory."""

from stablesysid.identify.descent import gradient_descent, preconditioned_descent
from stablesysid.identify.fit import Fit
from stablesysid.identify.gauss_newton import levenberg_marquardt
from stablesysid.identify.loss import OneStepLoss
from stablesysid.identify.uncertainty import cramer_rao, standard_errors

__all__ = [
    "Fit",
    "OneStepLoss",
    "cramer_rao",
    "gradient_descent",
    "levenberg_marquardt",
    "preconditioned_descent",
    "standard_errors",
]
