"""Activations, models, policies and simulation."""

from stablesysid.systems.activations import Activation, activation
from stablesysid.systems.families import CustomFamily, EntrywiseFamily, Family
from stablesysid.systems.lure import LureSystem
from stablesysid.systems.policies import ClosedLoop, LinearPolicy, lqr
from stablesysid.systems.protocol import System
from stablesysid.systems.simulation import rollout, simulate
from stablesysid.systems.state_equation import StateEquation

__all__ = [
    "Activation",
    "ClosedLoop",
    "CustomFamily",
    "EntrywiseFamily",
    "Family",
    "LinearPolicy",
    "LureSystem",
    "StateEquation",
    "System",
    "activation",
    "lqr",
    "rollout",
    "simulate",
]
