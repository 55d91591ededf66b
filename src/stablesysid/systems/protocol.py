"""What the library asks of a dynamical system."""

from typing import Protocol

from stablesysid._arrays import Array


class System(Protocol):
    """A deterministic system: state⁺ = step(state, inputs), y = output(state, inputs).

    Noise is added by `simulate`. A system that also has a ``lure()`` method, which returns its
    `LureSystem` form, gets compiled simulation and stability certificates.
    """

    @property
    def n_states(self) -> int:
        """The dimension of the state."""

    @property
    def n_inputs(self) -> int:
        """The dimension of the input."""

    def step(self, state: Array, inputs: Array) -> Array:
        """Return the next state."""

    def output(self, state: Array, inputs: Array) -> Array:
        """Return the present output."""
