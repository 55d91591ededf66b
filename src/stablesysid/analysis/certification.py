"""The result of `certify`, and the words in which it says what it rests on."""

import math
import textwrap
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from stablesysid.analysis.declarations import Box, columns
from stablesysid.analysis.holdout import HoldOut
from stablesysid.analysis.model import Model
from stablesysid.display import Summary, Table
from stablesysid.pacbayes import Assumption, Certificate
from stablesysid.pacbayes.certificate import STATUSES
from stablesysid.trajectory import Trajectory

if TYPE_CHECKING:
    from stablesysid.analysis.model_fit import ModelFit

_OFTEN = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Certification(Summary):
    """A model fitted on a prefix, and a bound on its error from the rows after it.

    Attributes
    ----------
    certificate : Certificate
        The bound, in the outputs' squared units, with its terms and assumptions.
    fit : ModelFit
        The fit on the prefix.
    clip : float
        An error larger than this counts as this, in the outputs' units.
    n_prefix, n_scored : int
        How many leading rows made the model, and how many final rows were scored.
    rmse : float
        The root mean square error on the scored rows, without clipping. It is only measured.
    warnings : tuple of str
    """

    certificate: Certificate
    fit: "ModelFit"
    clip: float
    n_prefix: int
    n_scored: int
    rmse: float
    warnings: tuple[str, ...]

    @property
    def model(self) -> Model:
        """The predictor that was certified. It keeps its limits and its certificate when saved."""
        return replace(self.fit.model, certificate=self.to_dict(), warnings=self.warnings)

    @property
    def bound(self) -> float:
        """The bound on the mean clipped squared error."""
        return self.certificate.bound

    @property
    def vacuous(self) -> bool:
        """Whether the bound fails to beat the best constant prediction."""
        return bool(self.certificate.vacuous)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, as ``stablesysid certify --json`` prints it."""
        return {
            **self.certificate.to_dict(),
            "clip": self.clip,
            "covers": self.fit.model.kind,
            "n_prefix": self.n_prefix,
            "n_scored": self.n_scored,
            "rmse": self.rmse,
            "warnings": list(self.warnings),
        }

    def _summary(self) -> Table:
        found = self.certificate
        verdict = "VACUOUS: the bound does not beat" if self.vacuous else "The bound beats"
        parts = ", ".join(f"{name} {value:.3g}" for name, value in found.terms.items())
        rows: list[tuple[str, object]] = [
            ("model", self.fit.model.description),
            ("bounded", found.quantity),
            ("bound", _with_root(found.bound)),
            ("empirical loss", _with_root(found.empirical_loss)),
            ("best constant", _with_root(found.baseline or 0.0)),
            ("verdict", f"{verdict} the best constant prediction."),
            ("parts of the bound", parts),
        ]
        rows += [(s, item.text) for s in STATUSES for item in found.assumptions if item.status == s]
        return Table((), rows, caption=found._summary().caption)

    def __str__(self) -> str:
        table = self._summary()
        rows = [(label, textwrap.fill(str(text), 78)) for label, text in table.rows]
        return repr(Table((), rows, caption=table.caption))


def _with_root(loss: float) -> str:
    return f"{loss:.4g} in squared units (root {math.sqrt(loss):.4g})"


def explained(
    held: HoldOut, model: Model, run: Trajectory, n_prefix: int, clip: float, ranges: Box
) -> tuple[Certificate, list[str]]:
    """Restate a formula's certificate for this model and record, and return any warnings."""
    found, n_scored = held.certificate, len(held.errors)
    use = "one step ahead (not in free run)" if model.kind == "one_step" else "in free run"
    what = f"squared error {use}, with each error clipped at {clip:.4g}"
    verified = [f"The model, its scaling and its limits saw only the first {n_prefix:,} rows."]
    if found.theorem == "M":
        quantity = (
            f"The mean {what}, that was to be expected on the scored rows, each given its past. "
            "It says nothing about future error: for that, declare a memory or a dependence."
        )
        declared = []
    else:
        quantity = f"The long-run mean {what}."
        declared = [found.assumptions[0].text]
        box = ", ".join(f"{name!r} at {a:.4g} and {b:.4g}" for name, (a, b) in model.limits.items())
        verified += [
            "The model is stable, and its witness bounds its gains and its start-up error.",
            f"The model saturates what it reads: {box}.",
        ]
    declared.append(
        "The options were chosen without looking at the scored rows or at other bounds."
    )
    verified += [f"Every {name!r} lies within {a:g} to {b:g}." for name, (a, b) in ranges.items()]

    sizes = np.linalg.norm(held.errors, axis=1)
    n_clipped, scored = int(np.sum(sizes > clip)), columns(run[held.first :])
    saturated = np.zeros(n_scored, dtype=bool)
    for name, (low, high) in model.limits.items():
        saturated |= (scored[name] < low) | (scored[name] > high)
    measured = [
        f"The losses of the model and of the best constant, on the last {n_scored:,} rows.",
        f"Of those errors, {n_clipped:,} exceed the clip. Unclipped, their root mean square is "
        f"{np.sqrt(np.mean(sizes**2)):.4g}.",
    ]
    warnings = []
    if n_clipped > _OFTEN * n_scored:
        warnings.append(
            f"{n_clipped / n_scored:.0%} of the scored errors exceed the clip of {clip:.4g}, so "
            "the bound understates the plain mean square error. A larger clip covers more of it."
        )
    if saturated.any():
        measured.append(f"The saturation acts on {saturated.sum():,} of those rows.")
    if saturated.mean() > _OFTEN:
        warnings.append(
            f"{saturated.mean():.0%} of the scored rows lie far outside the prefix's range, where "
            "the model saturates what it reads. The record may not be stationary. If it is, "
            "declare the columns' ranges or use a longer prefix."
        )
    groups = zip(STATUSES, (verified, declared, measured), strict=True)
    assumptions = tuple(Assumption(status, text) for status, texts in groups for text in texts)
    return replace(found, quantity=quantity, assumptions=assumptions), warnings
