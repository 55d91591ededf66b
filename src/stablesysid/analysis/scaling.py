"""The change of units between a user's columns and the numbers that a model works in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stablesysid._arrays import Array
from stablesysid.trajectory import Trajectory


class Extent(NamedTuple):
    """Where one column lay in the training data."""

    low: float
    mean: float
    high: float


@dataclass(frozen=True, eq=False)
class Scaling:
    """z = (x − offset) / scale, column by column."""

    offset: Array
    scale: Array

    @classmethod
    def standardising(cls, values: Array) -> "Scaling":
        """Give each column mean 0 and variance 1. A constant column becomes exactly zero."""
        moves = np.ptp(values, axis=0) > 0
        # Dividing first keeps the squares of very large or very small numbers in range.
        size = np.where(moves, np.abs(values).max(axis=0), 1.0)
        unit = np.where(moves, values / size, 0.0)
        return cls(
            np.where(moves, size * unit.mean(axis=0), values[0]),
            np.where(moves, size * unit.std(axis=0), 1.0),
        )

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        """Leave the columns as they are."""
        return cls(np.zeros(n_columns), np.ones(n_columns))

    def apply(self, values: Array) -> Array:
        """Convert from the user's units."""
        return (values - self.offset) / self.scale

    def restore(self, values: Array) -> Array:
        """Convert to the user's units."""
        return values * self.scale + self.offset


def standardised(runs: Sequence[Trajectory]) -> tuple[list[Trajectory], Scaling, Scaling]:
    """Return the runs in standard units, with the scalings of their inputs and outputs."""
    inputs = Scaling.standardising(np.vstack([run.inputs for run in runs]))
    outputs = Scaling.standardising(np.vstack([run.outputs for run in runs]))
    names = runs[0].input_names, runs[0].output_names
    scaled = [Trajectory(inputs.apply(r.inputs), outputs.apply(r.outputs), *names) for r in runs]
    return scaled, inputs, outputs


def described(runs: Sequence[Trajectory]) -> dict[str, Any]:
    """Return the arguments of `Model` that describe its training columns."""
    first = runs[0]
    values = np.vstack([np.hstack([run.inputs, run.outputs]) for run in runs])
    table = np.column_stack([values.min(axis=0), values.mean(axis=0), values.max(axis=0)])
    names = first.input_names + first.output_names
    return {
        "input_names": first.input_names,
        "output_names": first.output_names,
        "extents": {name: Extent(*row) for name, row in zip(names, table.tolist(), strict=True)},
        "sample_time": next((run.sample_time for run in runs if run.sample_time), None),
    }
