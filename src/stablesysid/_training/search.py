"""Choose the delays, the order and the strength of the prior by the error on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stablesysid._training.arx import observability_bases
from stablesysid._training.descent import certified, descend
from stablesysid._training.linear_start import linear_start
from stablesysid._training.network import Network
from stablesysid._training.objective import Iterate, Objective
from stablesysid._training.runs import Split, count_scored, mean_square_errors
from stablesysid._training.starts import objective_about, whitened, with_fresh_units

ORDERS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24)
LINEAR_STRENGTH = 1e-3
LINEAR_STEPS = 12
STRENGTHS = tuple(10.0 ** -np.arange(0.0, 7.5, 0.5))
STEPS = 12
N_UNITS = 8
N_ORDERS = 3
PATIENCE = 3
# A larger model must cut the held-out error to this share of a smaller one's.
MARGIN = 0.95
# A held-out error below this share of the fitted error is luck, and earns no better score.
LUCK = 0.8


@dataclass(frozen=True, eq=False)
class Scored:
    """A model fitted without the held-out rows of a split, and its error on them."""

    iterate: Iterate
    objective: Objective
    split: Split
    validation_rmse: float
    score: float

    @property
    def network(self) -> Network:
        """The model, which reads the split's delayed inputs."""
        return self.iterate.network

    @property
    def n_states(self) -> int:
        """The number of states, with those that hold delayed inputs."""
        return self.network.shape.n_states + int(self.split.delays.sum())


@dataclass(frozen=True)
class Search:
    """The settings that all fits share. ``report`` hears of each fit."""

    constrained: bool
    one_step: bool
    report: Callable[[Scored], None]

    def linear_models(self, split: Split, rivals: Sequence[Scored] = ()) -> list[Scored]:
        """Fit linear models of rising order, until two in a row have not helped."""
        runs = split.fitted
        bases = observability_bases(runs, autoregressive=not self.one_step)
        models: list[Scored] = []
        for order in ORDERS:
            if models and 5 * order > count_scored(runs):
                break
            smaller = models[-1].network if models else None
            network = whitened(linear_start(runs, order, bases, smaller), runs)
            if start := certified(network, self.constrained):
                objective = objective_about(network, runs, LINEAR_STRENGTH)
                models.append(self._fit(start, objective, split, LINEAR_STEPS))
            if order >= 6 and simplest([*rivals, *models]) not in models[-2:]:
                break
        return models

    def nonlinear_models(self, linear: Sequence[Scored], rng: np.random.Generator) -> list[Scored]:
        """Give units to linear models, and race them along a path of ever weaker priors.

        Return the best model on each path. A path ends when it stops improving or falls far behind.
        """
        paths = [[start] for model in linear if (start := self._with_units(model, rng))]
        racing = paths
        for stage, strength in enumerate(STRENGTHS):
            for path in racing:
                last = path[-1]
                objective = replace(last.objective, strength=strength)
                path.append(self._fit(last.iterate, objective, last.split, STEPS))
            if stage >= PATIENCE and racing:
                leader = min(best(path).score for path in paths)
                racing = [
                    path
                    for path in racing
                    if best(path[-PATIENCE:]).score < 0.99 * best(path[:-PATIENCE]).score
                    and best(path).score < 2.0 * leader
                ]
        return [best(path[1:]) for path in paths]

    def _with_units(self, linear: Scored, rng: np.random.Generator) -> Scored | None:
        runs = linear.split.fitted
        network = with_fresh_units(whitened(linear.network, runs), runs, N_UNITS, rng)
        start = certified(network, self.constrained)
        if start is None:
            return None
        return Scored(
            start, objective_about(network, runs, STRENGTHS[0]), linear.split, np.inf, np.inf
        )

    def _fit(self, start: Iterate, objective: Objective, split: Split, n_steps: int) -> Scored:
        iterate = descend(start, objective, n_steps)
        held_out = split.mean(split.rmse(iterate.network))
        fitted = split.mean(np.sqrt(mean_square_errors(iterate.network, split.fitted)))
        model = Scored(iterate, objective, split, held_out, max(held_out, LUCK * fitted))
        self.report(model)
        return model


def promising(linear: Sequence[Scored]) -> list[Scored]:
    """Choose the linear models that are worth giving units to.

    They are the smallest that is nearly the best, the next orders up, since a nonlinearity can
    hide states from a linear fit, and one with other delays if it is about as good.
    """
    knee = simplest(linear, 0.9)
    same = [model for model in linear if model.split is knee.split]
    first = min(max(same.index(knee), 1), max(len(same) - N_ORDERS, 0))
    chosen = same[first : first + N_ORDERS]
    others = [model for model in linear if model.split is not knee.split]
    if others and best(others).score < 1.05 * knee.score:
        chosen.append(simplest(others, 0.9))
    return chosen


def best(models: Sequence[Scored]) -> Scored:
    """Return the model with the least held-out error."""
    return min(models, key=lambda model: model.score)


def simplest(models: Sequence[Scored], margin: float = MARGIN) -> Scored:
    """Return the model with the fewest units, then states, that no other beats by the margin."""
    least = best(models).score
    good = [model for model in models if margin * model.score <= least]
    return min(good, key=lambda model: (model.network.shape.n_units, model.n_states))
