"""Levenberg–Marquardt steps that never leave the set of certified models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from stablesysid._training.barrier import Barrier, barrier_for, solve_positive
from stablesysid._training.network import Network, free_entries
from stablesysid._training.normal_equations import NormalEquations, normal_equations
from stablesysid._training.runs import Run, count_scored, mean_square_errors

BARRIER_WEIGHT = 1e-3
GAIN_WEIGHT = 10.0
RECENTRE = 2


@dataclass(frozen=True)
class Iterate:
    """A network, the proof that it is stable (None if unconstrained), and the step's damping."""

    network: Network
    proof: np.ndarray | None
    damping: float = 1.0

    @property
    def barrier(self) -> Barrier:
        """The barrier that reads the proof."""
        return barrier_for(self.network.shape, GAIN_WEIGHT)


@dataclass(frozen=True)
class Prior:
    """The penalty ½ · strength · Σ precision · (θ − centre)² on the parameters."""

    centre: np.ndarray
    precision: np.ndarray
    strength: float


def certified(network: Network, constrained: bool) -> Iterate | None:
    """Start a descent at a network whose units affect nothing; None if it cannot be certified."""
    iterate = Iterate(network, None)
    if not constrained:
        return iterate
    proof = iterate.barrier.first_proof(network)
    return None if proof is None else Iterate(network, proof)


def descend(
    iterate: Iterate, runs: Sequence[Run], prior: Prior, n_steps: int, tolerance: float = 3e-4
) -> Iterate:
    """Take up to ``n_steps`` steps, or stop when three in a row gain less than ``tolerance``."""
    stalled = 0
    for iterate, gain in islice(steps(iterate, runs, prior), n_steps):  # noqa: B020
        stalled = stalled + 1 if gain < tolerance else 0
        if stalled == 3:
            break
    return replace(iterate, damping=min(iterate.damping, 1.0))


def steps(iterate: Iterate, runs: Sequence[Run], prior: Prior) -> Iterator[tuple[Iterate, float]]:
    """Yield ever better iterates, each with the fall in the objective, until none is found.

    The objective is the mean over the outputs of ½ log MSE, plus the prior, a standard normal
    prior on the initial states, and the barrier. Only the parameters are damped, not the proof.
    """
    objective = _Objective(runs, prior)
    value, errors = objective.evaluate(iterate)
    while np.isfinite(value):
        model = _LocalModel(iterate, objective.linearise(iterate.network, errors), prior)
        damping = iterate.damping
        for attempt in range(8):
            proposal = model.propose(damping)
            if proposal is not None:
                trial, predicted, length = proposal
                trial_value, trial_errors = objective.evaluate(trial)
                if trial_value < value:
                    break
            damping *= 4.0 * (attempt + 1)
        else:
            return
        agreement = (value - trial_value) / predicted
        factor = max(1 / 3, 1 - (2 * min(agreement, 1.0) - 1) ** 3)
        if length < 1:
            factor = max(factor, 1.0 if length == 0.5 else 2.0)
        iterate = replace(trial, damping=max(damping * factor, 1e-9))
        if iterate.proof is not None:
            weights = iterate.network.weights
            proof = iterate.barrier.centre(weights, iterate.proof, RECENTRE)
            trial_value += BARRIER_WEIGHT * (
                iterate.barrier.value(weights, proof)
                - iterate.barrier.value(weights, iterate.proof)
            )
            iterate = replace(iterate, proof=proof)
        yield iterate, value - trial_value
        value, errors = trial_value, trial_errors


class _Objective:
    def __init__(self, runs: Sequence[Run], prior: Prior) -> None:
        self.runs, self.prior = runs, prior
        self.start_precision = 1.0 / (count_scored(runs) * runs[0].outputs.shape[1])

    def evaluate(self, iterate: Iterate) -> tuple[float, np.ndarray]:
        """Return the objective and each output's mean square error."""
        network = iterate.network
        errors = mean_square_errors(network, self.runs)
        value = 0.5 * (
            np.log(errors).mean()
            + self.prior.strength * self.prior.precision @ self._offset(network) ** 2
            + self.start_precision * (network.starts**2).sum()
        )
        if iterate.proof is not None:
            value += BARRIER_WEIGHT * iterate.barrier.value(network.weights, iterate.proof)
        return float(value), errors

    def linearise(self, network: Network, errors: np.ndarray) -> NormalEquations:
        """Return the normal equations of everything but the barrier."""
        fit = normal_equations(network, self.runs, errors)
        precision = self.prior.strength * self.prior.precision
        return NormalEquations(
            fit.gradient + precision * self._offset(network),
            fit.hessian + np.diag(precision),
            fit.start_gradient + self.start_precision * network.starts,
            fit.start_hessian + self.start_precision * np.eye(network.shape.n_states),
            fit.coupling,
        )

    def _offset(self, network: Network) -> np.ndarray:
        return network.weights[free_entries(network.shape)] - self.prior.centre


class _LocalModel:
    """The quadratic model of the objective about one iterate."""

    def __init__(self, iterate: Iterate, equations: NormalEquations, prior: Prior) -> None:
        self.iterate, self.equations, self.metric = iterate, equations, prior.precision
        self.count = len(equations.gradient)
        if iterate.proof is None:
            self.gradient, self.hessian = np.zeros(self.count), np.zeros((self.count, self.count))
        else:
            weights = iterate.network.weights
            self.gradient, self.hessian = iterate.barrier.derivatives(weights, iterate.proof)
            self.gradient *= BARRIER_WEIGHT
            self.hessian *= BARRIER_WEIGHT
            self.barrier_value = iterate.barrier.value(weights, iterate.proof)
        self.gradient[: self.count] += equations.gradient
        self.hessian[: self.count, : self.count] += equations.hessian

    def propose(self, damping: float) -> tuple[Iterate, float, float] | None:
        """Return a certified trial, its predicted gain, and the share of the full step taken."""
        solution = self._solve(damping)
        if solution is None:
            return None
        whole_step, start_step = solution
        step, proof_step = whole_step[: self.count], whole_step[self.count :]
        local = self.equations
        start_slope = np.vdot(local.start_gradient, start_step)
        slope = local.gradient @ step + start_slope
        curvature = step @ local.hessian @ step + np.vdot(
            start_step,
            2 * local.coupling @ step + (local.start_hessian @ start_step[..., None])[..., 0],
        )
        whole_slope = self.gradient @ whole_step + start_slope
        # The barrier is cheap and far from quadratic, so the line search uses its exact value.
        for length in (1.0, 0.5, 0.25, 0.125, 0.0625):
            network = self.iterate.network.moved(length * step, length * start_step)
            change = length * slope + 0.5 * length**2 * curvature
            proof = self.iterate.proof
            if proof is not None:
                proof = proof + length * proof_step
                value = self.iterate.barrier.value(network.weights, proof)
                change += BARRIER_WEIGHT * (value - self.barrier_value)
            if change < min(0.1 * length * whole_slope, 0.0):
                return Iterate(network, proof), -change, length
        return None

    def _solve(self, damping: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Solve the damped equations, eliminating the initial states run by run."""
        local, count = self.equations, self.count
        n_states = local.start_gradient.shape[1]
        start_hessian = local.start_hessian + 1e-3 * damping * np.eye(n_states)
        try:
            inverse = np.linalg.inv(start_hessian)
        except np.linalg.LinAlgError:
            return None
        response = (inverse @ local.coupling).reshape(-1, count)
        hessian, gradient = self.hessian.copy(), self.gradient.copy()
        hessian[:count, :count] -= local.coupling.reshape(-1, count).T @ response
        hessian[np.arange(count), np.arange(count)] += damping * self.metric
        gradient[:count] -= local.start_gradient.ravel() @ response
        step = solve_positive(hessian, -gradient)
        if step is None:
            return None
        start_step = -inverse @ (local.start_gradient + local.coupling @ step[:count])[..., None]
        return step, start_step[..., 0]
