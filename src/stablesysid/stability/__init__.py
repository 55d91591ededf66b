"""Certificates of stability, and the gains that follow from them."""

from stablesysid.stability.class_s import ClassS, class_s_constants, in_series
from stablesysid.stability.constants import from_witness
from stablesysid.stability.forgetting import measure_forgetting
from stablesysid.stability.gains import gain_sequence, one_step_gains
from stablesysid.stability.linear import by_lyapunov, by_powers
from stablesysid.stability.nonlinear import by_contraction, by_lmi, certify_stability
from stablesysid.stability.result import NotCertified, Stability
from stablesysid.stability.sequences import GainSequence
from stablesysid.stability.steady_state import (
    DataConstants,
    data_constants,
    equilibrium_bound,
    transient,
)
from stablesysid.stability.witness import Witness

__all__ = [
    "ClassS",
    "DataConstants",
    "GainSequence",
    "NotCertified",
    "Stability",
    "Witness",
    "by_contraction",
    "by_lmi",
    "by_lyapunov",
    "by_powers",
    "certify_stability",
    "class_s_constants",
    "data_constants",
    "equilibrium_bound",
    "from_witness",
    "gain_sequence",
    "in_series",
    "measure_forgetting",
    "one_step_gains",
    "transient",
]
