"""Certificates of stability, and the gains that follow from them."""

from stablesysid.stability.constants import from_witness
from stablesysid.stability.forgetting import measure_forgetting
from stablesysid.stability.linear import by_lyapunov, by_powers
from stablesysid.stability.nonlinear import by_contraction, by_lmi, certify_stability
from stablesysid.stability.result import NotCertified, Stability
from stablesysid.stability.witness import Witness

__all__ = [
    "NotCertified",
    "Stability",
    "Witness",
    "by_contraction",
    "by_lmi",
    "by_lyapunov",
    "by_powers",
    "certify_stability",
    "from_witness",
    "measure_forgetting",
]
