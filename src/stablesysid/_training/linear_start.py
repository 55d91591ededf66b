"""First guesses by linear regression: input delays, and a linear model of each order."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular

from stablesysid._training.network import Network, Shape
from stablesysid._training.runs import Run, count_scored

MAX_LAGS = 20
MAX_DELAY = 100
HANKEL_SIZE = 120


def _lagged(series: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """Return (rows, lags, columns); the first row stands in for those before it."""
    return series[np.maximum(np.arange(len(series))[:, None] - np.array(lags, dtype=int), 0)]


def _gram(runs: Sequence[Run], output_lags: int, input_lags: int) -> tuple[np.ndarray, int]:
    """Return the Gram matrix of (1, past outputs, present and past inputs, outputs), and its rows.

    A slight ridge keeps it positive definite for constant, collinear or noise-free columns.
    """
    blocks = []
    for run in runs:
        past = _lagged(run.outputs, range(1, output_lags + 1)).reshape(len(run), -1)
        inputs = _lagged(run.inputs, range(input_lags + 1)).reshape(len(run), -1)
        block = np.hstack([np.ones((len(run), 1)), past, inputs, run.outputs])
        block = block[min(max(output_lags, input_lags), len(run) // 2) :]
        blocks.append(block[~np.isnan(block).any(axis=1)])
    rows = np.concatenate(blocks)
    return rows.T @ rows + 1e-9 * max(len(rows), 1) * np.eye(rows.shape[1]), len(rows)


def estimate_delays(runs: Sequence[Run], n_delayable: int) -> np.ndarray:
    """Estimate by how many steps each of the first ``n_delayable`` inputs can be delayed.

    An input's most recent lags are dropped from a long ARX model while that improves the Bayesian
    information criterion. One is given back, since the model has feed-through to spare.
    """
    p, q = runs[0].inputs.shape[1], runs[0].outputs.shape[1]
    delays = np.zeros(p, dtype=int)
    longest = min(MAX_DELAY, count_scored(runs) // (10 * p), max(map(len, runs)) // 6, 600 // p)
    if longest < 4:
        return delays
    output_lags = min(6, longest // q)
    gram, n_rows = _gram(runs, output_lags, longest)
    for column in range(n_delayable):
        own = 1 + output_lags * q + column + p * np.arange(longest, -1, -1)
        others = np.setdiff1d(np.arange(len(gram) - q), own)
        order = np.concatenate([others, own])
        factor = cholesky(gram[np.ix_(order, order)], lower=True)
        explained = solve_triangular(factor, gram[order, -q:], lower=True) ** 2
        remaining = np.maximum(gram.diagonal()[-q:] - explained.sum(axis=0), 1e-9 * n_rows)
        lost = np.cumsum(explained[: len(others) - 1 : -1], axis=0)
        criterion = n_rows * np.log1p(lost / remaining).sum(axis=1)
        criterion -= q * np.log(n_rows) * np.arange(1, len(own) + 1)
        dropped = int(np.argmin(criterion)) + 1
        if criterion.min() < 0 and dropped <= longest:  # Dropping all means no effect, not delay.
            delays[column] = dropped - 1
    return delays


class Realisation:
    """The Hankel factorisation (Ho and Kalman's method) of a long ARX model's impulse response."""

    def __init__(self, runs: Sequence[Run], *, autoregressive: bool) -> None:
        p, q = runs[0].inputs.shape[1], runs[0].outputs.shape[1]
        self._runs = runs
        lags = min(MAX_LAGS, count_scored(runs) // (5 * (p + q)), max(map(len, runs)) // 4)
        lags = max(lags, 1)
        output_lags = lags if autoregressive else 0
        gram, _ = _gram(runs, output_lags, lags)
        coefficients = solve(gram[:-q, :-q], gram[:-q, -q:], assume_a="pos")[1:].T
        feedback = coefficients[:, : output_lags * q]
        direct = coefficients[:, output_lags * q :].reshape(q, lags + 1, p)

        n_blocks = max(HANKEL_SIZE // min(p, q), lags) if autoregressive else lags
        response = np.zeros((output_lags + 2 * n_blocks + 1, q, p))
        response[output_lags : output_lags + lags + 1] = direct.transpose(1, 0, 2)
        if autoregressive:
            companion = np.vstack([feedback, np.eye((lags - 1) * q, lags * q)])
            shrink = 1 / max(1.0, np.abs(np.linalg.eigvals(companion)).max())
            feedback = feedback * np.repeat(shrink ** np.arange(1, lags + 1), q)
            for k in range(lags, len(response)):
                response[k] += feedback @ response[k - lags : k][::-1].reshape(-1, p)
        response = response[output_lags:]

        index = np.add.outer(np.arange(n_blocks), np.arange(n_blocks))
        hankel, self._shifted = (
            response[index + shift].transpose(0, 2, 1, 3).reshape(n_blocks * q, n_blocks * p)
            for shift in (1, 2)
        )
        self._feedthrough = response[0]
        self._left, self._singular, self._right = np.linalg.svd(hankel, full_matrices=False)
        self.max_order = max(1, int(np.sum(self._singular > 1e-9 * self._singular[0])))

    def network(self, order: int) -> Network:
        """Return a stable linear model with ``order`` states, at most `max_order`."""
        q, p = self._feedthrough.shape
        root = np.sqrt(np.maximum(self._singular[:order], 1e-12))
        left, right = self._left[:, :order], self._right[:order]
        A = (left / root).T @ self._shifted @ (right.T / root)
        limit = 1 - 1 / max(20, *map(len, self._runs))
        A *= limit / max(limit, np.abs(np.linalg.eigvals(A)).max())
        weights = np.zeros((order + q, order + p + 1))
        weights[:, :-1] = np.block(
            [[A, root[:, None] * right[:, :p]], [left[:q] * root, self._feedthrough]]
        )
        return Network(Shape(order, 0, p, q), weights, np.zeros((len(self._runs), order)))
