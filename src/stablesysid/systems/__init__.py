"""Activations, models, policies and simulation."""

from stablesysid.systems.activations import Activation, activation
from stablesysid.systems.families import CustomFamily, EntrywiseFamily, Family
from stablesysid.systems.lure import LureSystem
from stablesysid.systems.past_outputs import with_past_outputs
from stablesysid.systems.policies import ClosedLoop, LinearPolicy, lqr
from stablesysid.systems.protocol import System
from stablesysid.systems.rnn import RNN
from stablesysid.systems.rnn_family import RNNFamily, RNNPopulation
from stablesysid.systems.simulation import rollout, simulate
from stablesysid.systems.stacked_rnn import StackedRNN
from stablesysid.systems.state_equation import StateEquation

__all__ = [
    "RNN",
    "Activation",
    "ClosedLoop",
    "CustomFamily",
    "EntrywiseFamily",
    "Family",
    "LinearPolicy",
    "LureSystem",
    "RNNFamily",
    "RNNPopulation",
    "StackedRNN",
    "StateEquation",
    "System",
    "activation",
    "lqr",
    "rollout",
    "simulate",
    "with_past_outputs",
]
