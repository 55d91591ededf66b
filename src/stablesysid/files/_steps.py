"""Gaps, repeats and reversals in a sequence of times."""

from dataclasses import dataclass

import numpy as np

# Jitter moves a step by less than half a sample; a lost sample adds a whole one.
_GAP = 1.5


@dataclass(frozen=True)
class Steps:
    """The steps of a time column. Each array lists the rows that end such a step."""

    usual: float | None  # The mean of the ordinary steps.
    gaps: np.ndarray
    repeats: np.ndarray
    reversals: np.ndarray
    early: np.ndarray  # Steps well under the usual one.
    n_steps: int

    @classmethod
    def of(cls, times: np.ndarray) -> "Steps":
        steps = np.diff(times)
        forward = steps[steps > 0]
        typical = np.quantile(forward, 0.5, method="lower") if len(forward) else np.nan
        ratio = steps / typical
        # One late or early stamp makes a long and a short step that add up to two samples.
        pairs = (abs(ratio[:-1] + ratio[1:] - 2) < 0.3) & (ratio[:-1] > 0) & (ratio[1:] > 0)
        balanced = np.zeros(len(steps), dtype=bool)
        balanced[:-1] |= pairs
        balanced[1:] |= pairs
        gaps = (ratio > _GAP) & ~balanced
        early = (ratio > 0) & (ratio <= 0.5 + 1e-6) & ~balanced
        ordinary = steps[(ratio > 0) & ~gaps & ~early]
        rows = [np.flatnonzero(kind) + 1 for kind in (gaps, steps == 0, steps < 0, early)]
        usual = float(f"{ordinary.mean():.10g}") if len(ordinary) else None
        return cls(usual, rows[0], rows[1], rows[2], rows[3], int(np.isfinite(steps).sum()))

    @property
    def n_faults(self) -> int:
        return len(self.gaps) + len(self.repeats) + len(self.reversals) + len(self.early)
