"""Choose the order and the strength of the prior by the error on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stablesysid._training.descent import Iterate, Prior, certified, descend
from stablesysid._training.linear_start import Realisation
from stablesysid._training.network import Network
from stablesysid._training.runs import Split
from stablesysid._training.starts import prior_about, whitened, with_fresh_units

ORDERS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24)
LINEAR_STRENGTH = 1e-3
LINEAR_STEPS = 20
STRENGTHS = tuple(10.0 ** -np.arange(0.0, 7.5, 0.5))
STEPS = 15
N_UNITS = 8
N_ORDERS = 3
PATIENCE = 3
# A larger model must cut the held-out error to this share of a smaller one's.
MARGIN = 0.95


@dataclass(frozen=True, eq=False)
class Scored:
    """A model fitted without the held-out rows, its prior, and its error on them."""

    iterate: Iterate
    prior: Prior
    score: float

    @property
    def network(self) -> Network:
        """The model."""
        return self.iterate.network


@dataclass(frozen=True)
class Search:
    """The fits of one division of the data. ``report`` hears of each."""

    split: Split
    constrained: bool
    report: Callable[[Scored], None]

    def linear_models(self, *, autoregressive: bool) -> list[Scored]:
        """Fit linear models of rising order, until two in a row have not helped."""
        runs = self.split.fitted
        realisation = Realisation(runs, autoregressive=autoregressive)
        models: list[Scored] = []
        for order in sorted({min(order, realisation.max_order) for order in ORDERS}):
            network = whitened(realisation.network(order), runs)
            start = certified(network, self.constrained)
            if start is not None:
                prior = prior_about(network, runs, LINEAR_STRENGTH)
                models.append(self._fit(start, prior, LINEAR_STEPS))
            if order >= 6 and len(models) > 2 and simplest(models) not in models[-2:]:
                break
        return models

    def nonlinear_models(self, linear: list[Scored], rng: np.random.Generator) -> list[Scored]:
        """Race several orders along a path of ever weaker priors; return the best of each."""
        first = max(linear.index(simplest(linear, 0.9)) - 1, 0)
        first = min(first, max(len(linear) - N_ORDERS, 0))
        starts = [self._grown(model, rng) for model in linear[first : first + N_ORDERS]]
        paths = [[start] for start in starts if start is not None]
        racing = list(paths)
        for stage, strength in enumerate(STRENGTHS):
            for path in racing:
                last = path[-1]
                path.append(self._fit(last.iterate, replace(last.prior, strength=strength), STEPS))
            leader = min((best(path).score for path in paths), default=np.inf)
            racing = [
                path
                for path in racing
                if stage < 3
                or (
                    best(path[-PATIENCE:]).score < 0.99 * best(path[:-PATIENCE]).score
                    and best(path).score < 2.0 * leader
                )
            ]
        return [best(path[1:]) for path in paths]

    def _grown(self, linear: Scored, rng: np.random.Generator) -> Scored | None:
        runs = self.split.fitted
        network = with_fresh_units(whitened(linear.network, runs), runs, N_UNITS, rng)
        start = certified(network, self.constrained)
        if start is None:
            return None
        return Scored(start, prior_about(network, runs, STRENGTHS[0]), np.inf)

    def _fit(self, start: Iterate, prior: Prior, n_steps: int) -> Scored:
        iterate = descend(start, self.split.fitted, prior, n_steps)
        model = Scored(iterate, prior, self.split.score(iterate.network))
        self.report(model)
        return model


def best(models: list[Scored]) -> Scored:
    """Return the model with the least held-out error."""
    return min(models, key=lambda model: model.score)


def simplest(models: list[Scored], margin: float = MARGIN) -> Scored:
    """Return the first model that no other beats by the margin."""
    least = best(models).score
    return next(model for model in models if margin * model.score <= least)
