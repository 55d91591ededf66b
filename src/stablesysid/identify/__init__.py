"""Identification from measured states: Sattar and Oymak's estimator and its theory."""

from stablesysid.identify.descent import gradient_descent, preconditioned_descent
from stablesysid.identify.fit import Fit
from stablesysid.identify.gauss_newton import levenberg_marquardt
from stablesysid.identify.general_theory import ProblemConstants, general_guarantee
from stablesysid.identify.guarantee import AbsoluteConstants, Guarantee
from stablesysid.identify.linear_theory import gramian, linear_guarantee
from stablesysid.identify.loss import OneStepLoss
from stablesysid.identify.mixing import least_mixing_time
from stablesysid.identify.nonlinear_theory import nonlinear_guarantee
from stablesysid.identify.uncertainty import cramer_rao, standard_errors

__all__ = [
    "AbsoluteConstants",
    "Fit",
    "Guarantee",
    "OneStepLoss",
    "ProblemConstants",
    "cramer_rao",
    "general_guarantee",
    "gradient_descent",
    "gramian",
    "least_mixing_time",
    "levenberg_marquardt",
    "linear_guarantee",
    "nonlinear_guarantee",
    "preconditioned_descent",
    "standard_errors",
]
