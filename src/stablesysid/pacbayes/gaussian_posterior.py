"""Theorem C for a Gaussian posterior over RNNs, with the Monte Carlo error paid for."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, entr

from stablesysid._arrays import Array, as_count
from stablesysid.errors import InputError
from stablesysid.pacbayes._checks import confidence_cost
from stablesysid.pacbayes.certificate import Assumption, Certificate
from stablesysid.pacbayes.inversion import bernoulli_inverse
from stablesysid.pacbayes.losses import Loss
from stablesysid.pacbayes.posterior_bounds import theorem_c
from stablesysid.pacbayes.priors import GaussianPrior, RestrictedPrior
from stablesysid.pacbayes.sensitivity import Dependence, burst_size, describe, start_up_cost
from stablesysid.stability import GainSequence, class_s_constants
from stablesysid.stability._norms import spectral_norms
from stablesysid.systems import RNNFamily, RNNPopulation
from stablesysid.trajectory import Trajectory

# Of the failure probability, each of the two Monte Carlo estimates gets this share.
_SAMPLING_SHARE = 0.1
_BATCH = 20_000
_N_ENTRYWISE = 3


class Constants(NamedTuple):
    """M, β and the rate of forgetting: of each of some predictors, or limits on them."""

    burst: Array | float
    start_up: Array | float
    rate: Array | float


@dataclass(frozen=True, eq=False)
class Problem:
    """What the bound knows besides the posterior."""

    family: RNNFamily
    record: Trajectory
    loss: Loss
    prior: GaussianPrior
    input_radius: float
    dependence: Dependence
    prior_saw_prefix: bool

    def constants(self, params: Array) -> Constants:
        """Return each row's constants. They are infinite if it does not contract."""
        rnns = self.family.population(params)
        table = class_s_constants(rnns)
        gains = _short_gains(rnns, GainSequence.from_stability(table))
        # Every steady state is within (moved + L_v·radius) / (1 - τ) of the initial state.
        following = _step(rnns, rnns.initial_state, np.zeros((len(params), rnns.n_inputs)))
        moved = np.linalg.norm(following - rnns.initial_state, axis=1)
        reach = table.readout_gain * (moved + table.input_gain * self.input_radius)
        stable = table.rate < 1
        transient = np.where(stable, reach / np.where(stable, 1 - table.rate, 1) ** 2, np.inf)
        leak = self.dependence if self.prior_saw_prefix else 0.0
        diameter = 2 * self.input_radius
        return Constants(
            burst_size(self.loss, gains, input_diameter=diameter, dependence=self.dependence),
            start_up_cost(self.loss, gains, transient=transient, dependence=leak),
            table.rate,
        )

    def divergence(self, mean: Array, scale: Array) -> float:
        """Return the divergence of a Gaussian from the prior."""
        ratio, shift = scale / self.prior.scale, (mean - self.prior.mean) / self.prior.scale
        return float(np.sum(ratio**2 + shift**2 - 1) / 2 - np.log(ratio).sum())


@dataclass(frozen=True, eq=False)
class GaussianPosterior:
    """A Gaussian over RNNs, conditioned on limits for the constants of Theorem C.

    Made by `train_gaussian_posterior`.

    Attributes
    ----------
    gaussian
        The distribution before conditioning, with its ``mean`` and ``scale``.
    """

    gaussian: GaussianPrior
    _limits: Constants
    _problem: Problem

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return the parameters of `n` predictors. The certificate covers their mean risk."""
        return RestrictedPrior(self.gaussian, self._contains).sample(n, rng)

    def certify(
        self, *, rng: np.random.Generator, confidence: float = 0.95, n_draws: int = 100_000
    ) -> Certificate:
        """Bound the risk of a predictor drawn from the posterior. Its mean is not covered.

        The Gaussian's mass within the limits is bounded by Clopper and Pearson's method. The mean
        empirical loss is bounded by scoring each draw on one random step. Both errors are paid for,
        so the confidence is over the data and `rng` together: do not retry and keep the best.
        """
        confidence_cost(confidence)
        problem, delta = self._problem, _SAMPLING_SHARE * (1 - confidence)
        loss, n_steps, limits = problem.loss, problem.record.n_steps, self._limits
        # A run started `window` steps back is off the steady state by at most T·τ^window.
        window = math.ceil(math.log(10 * n_steps) / -math.log(max(limits.rate, 1e-3)))
        shortcut = limits.start_up * limits.rate**window * n_steps if window < n_steps else 0.0

        scores = []
        for start in range(0, as_count(n_draws, "n_draws"), _BATCH):
            draws = self.gaussian.sample(min(_BATCH, n_draws - start), rng)
            kept = draws[self._contains(draws)]
            if len(kept):
                scores.append(_sampled_losses(problem, kept, min(window, n_steps), rng))
        n_kept = sum(map(len, scores))
        mass = float(betaincinv(n_kept, n_draws - n_kept + 1, delta)) if n_kept else 0.0
        if mass < 0.5:
            raise InputError(
                f"Only {n_kept} of {n_draws} draws kept within the posterior's limits, too few to "
                "bound its divergence. Use more draws."
            )
        score = float(np.concatenate(scores).mean())
        upper = loss.ceiling * bernoulli_inverse(score / loss.ceiling, -np.log(delta) / n_kept)
        whole = problem.divergence(self.gaussian.mean, self.gaussian.scale)
        found = theorem_c(
            loss,
            empirical_loss=upper,
            divergence=conditioned_divergence(whole, mass),
            burst=float(limits.burst),
            start_up=float(limits.start_up + shortcut),
            n_steps=n_steps,
            confidence=confidence + 2 * delta,
            baseline=loss.best_constant(problem.record.outputs),
        )
        terms = dict(found.terms)
        if "empirical loss" in terms:
            terms |= {"empirical loss": score, "Monte Carlo error": upper - score}
        seen = "only steps before the record" if problem.prior_saw_prefix else "no data"
        assumptions = (
            Assumption("verified", "Every predictor in the posterior contracts, within M and β."),
            Assumption("declared", describe(problem.dependence)),
            Assumption("declared", f"No input has a norm above {problem.input_radius:.4g}."),
            Assumption("declared", f"The loss is at most {loss.ceiling:.4g}."),
            Assumption("declared", f"The prior has seen {seen}."),
            Assumption(
                "measured", f"The loss of {n_kept:,} draws, each on one of {n_steps:,} steps."
            ),
        )
        return replace(
            found, confidence=confidence, empirical_loss=score, terms=terms, assumptions=assumptions
        )

    def _contains(self, params: Array) -> NDArray[np.bool_]:
        return within(self._problem.constants(params), self._limits)


def within(constants: Constants, limits: Constants) -> NDArray[np.bool_]:
    """Say which predictors keep to all three limits."""
    return np.logical_and.reduce(np.column_stack(constants) <= np.array(limits), axis=1)


def conditioned_divergence(divergence: float, mass: float) -> float:
    """Bound the divergence after conditioning on a set of at least this mass, ½ or more."""
    return float((divergence + entr(mass) + entr(1 - mass)) / mass)


def _sampled_losses(
    problem: Problem, params: Array, window: int, rng: np.random.Generator
) -> Array:
    """Score each row on one uniform step, running it from at most `window` steps before."""
    rnns, record = problem.family.population(params), problem.record
    times, state = rng.integers(record.n_steps, size=len(params)), rnns.initial_state
    for lag in range(window, 0, -1):
        following = _step(rnns, state, record.inputs[np.maximum(times - lag, 0)])
        state = np.where((times >= lag)[:, None], following, state)
    units = _affine(rnns.C, state, rnns.D, record.inputs[times]) + rnns.output_bias
    return problem.loss(record.outputs[times], rnns.output_activation(units))


def _short_gains(rnns: RNNPopulation, table: GainSequence) -> GainSequence:
    """Lower Table 1's first gains to the entrywise ones. `gain_sequence` lists far more."""
    terms, slope = table.terms(_N_ENTRYWISE + 2), rnns.state_activation.max_slope
    readout, response = rnns.output_activation.max_slope * np.abs(rnns.C), slope * np.abs(rnns.B)
    for lag in range(1, _N_ENTRYWISE + 1):
        terms[:, lag] = np.minimum(terms[:, lag], spectral_norms(readout @ response))
        response = slope * np.abs(rnns.A) @ response
    return GainSequence(terms[:, :-1], terms[:, -1], table.rate)


def _step(rnns: RNNPopulation, states: Array, inputs: Array) -> Array:
    return rnns.state_activation(_affine(rnns.A, states, rnns.B, inputs) + rnns.state_bias)


def _affine(first: Array, states: Array, second: Array, inputs: Array) -> Array:
    return np.einsum("kij,kj->ki", first, states) + np.einsum("kij,kj->ki", second, inputs)
