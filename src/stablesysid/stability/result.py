"""What a stability analysis returns: constants with their witness, or why there are none."""

from dataclasses import dataclass
from typing import ClassVar

from stablesysid.display import Summary, Table
from stablesysid.stability.witness import PowerWitness, Witness
from stablesysid.systems import System


@dataclass(frozen=True, eq=False)
class Stability(Summary):
    """Proved constants for the difference δ between any two runs with the same noise::

        ‖δs_t‖ ≤ overshoot · rate^t ‖δs_0‖ + input_gain · Σ_{k≥1} rate^{k−1} ‖δu_{t−k}‖
        ‖δy_t‖ ≤ readout_gain ‖δs_t‖ + feedthrough_gain ‖δu_t‖

    With equal inputs this gives (C_ρ, ρ)-stability, Definition 1 of Sattar and Oymak. The five
    numbers are also the class-S constants (C, τ, L_v, L_{g,s}, L_{g,v}) of Eringis et al.
    """

    overshoot: float
    rate: float
    input_gain: float
    readout_gain: float
    feedthrough_gain: float
    method: str
    witness: Witness | PowerWitness

    certified: ClassVar[bool] = True

    @property
    def gain(self) -> float:
        """A bound on sup‖δy‖ / sup‖δu‖ for two runs from the same state."""
        return self.feedthrough_gain + self.readout_gain * self.input_gain / (1 - self.rate)

    def recheck(self, system: System) -> float:
        """Return the witness's eigenvalue margin on ``system``. A positive one proves the rate."""
        return self.witness.margin(system)

    def _summary(self) -> Table:
        rows = [
            ("rate", self.rate),
            ("1 − rate", 1 - self.rate),
            ("overshoot", self.overshoot),
            ("input gain", self.input_gain),
            ("readout gain", self.readout_gain),
            ("feed-through gain", self.feedthrough_gain),
        ]
        return Table((), rows, caption=f"Certified stable ({self.method})")


@dataclass(frozen=True)
class NotCertified(Summary):
    """No certificate was found. The system may still be stable, unless ``unstable`` is set.

    ``unstable`` is a proof: the system is linear, with an eigenvalue of modulus 1 or more.
    """

    reason: str
    unstable: bool = False

    certified: ClassVar[bool] = False

    def __bool__(self) -> bool:
        return False

    def _summary(self) -> Table:
        verdict = "Unstable" if self.unstable else "Not certified, which does not mean unstable"
        return Table((), [[self.reason]], caption=verdict)
