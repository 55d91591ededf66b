"""The matrix inequality that certifies a network, and its logarithmic barrier.

With V = δsᵀPδs, any two runs obey V⁺ + τ|δy|² ≤ ρ²V + γ²|δu|² if ::

        ( ρ²P    ·     ·      ·   · )
        (−ΛC_v   2Λ    ·      ·   · )
    F = ( 0     −D_vᵀΛ γ²I    ·   · )  ≻ 0,    Λ diagonal.
        ( PA     PB_w  PB     P   · )
        ( τC     τD_w  τD     0   τI)

The "proof" is the vector (upper triangle of P, diagonal of Λ, τ, γ², ρ²).
"""

from functools import cache

import numpy as np
from scipy.linalg import lapack, solve_discrete_lyapunov

from stablesysid._training.network import Network, Shape, free_entries

# Keeps 1 − ρ far above round-off, so that the witness can be rechecked.
MAX_SQUARED_RATE = 1 - 2e-6


class Barrier:
    """−log det F + tr P + tr Λ + τ + γ² + κ log(γ / (√τ (1 − ρ²))), for networks of one shape.

    The traces fix the scale of the proof. The last term is the logarithm of a bound on the sum of
    the model's gains, up to a factor of 2, and κ is ``gain_weight``.
    """

    def __init__(self, shape: Shape, gain_weight: float) -> None:
        self.shape, self.gain_weight = shape, gain_weight
        n, m, p, q = shape.n_states, shape.n_units, shape.n_inputs, shape.n_outputs
        self._n_signals = n + m + p
        size = self._n_signals + n + q
        self._upper = np.triu_indices(n)
        n_metric = len(self._upper[0])
        self.size = n_metric + m + 3

        # Each entry of the proof as a change of Q = diag(P, Λ, τI), which multiplies the weights.
        basis = np.zeros((self.size, n + m + q, n + m + q))
        basis[np.arange(n_metric), *self._upper] = basis[
            np.arange(n_metric), *self._upper[::-1]
        ] = 1
        basis[n_metric + np.arange(m), n + np.arange(m), n + np.arange(m)] = 1
        basis[-3, shape.outputs, shape.outputs] = np.eye(q)
        # Where the rows of the weights stand in F, and with which sign.
        place = np.zeros((size, n + m + q))
        place[self._n_signals : self._n_signals + n, shape.states] = np.eye(n)
        place[shape.units, shape.units] = -np.eye(m)
        place[size - q :, shape.outputs] = np.eye(q)
        self._placed = place @ basis
        self._diagonal = self._placed @ place.T
        self._diagonal[:, shape.units, shape.units] *= 2
        self._diagonal[-2, shape.inputs, shape.inputs] = np.eye(p)
        self._metric_basis = basis[:, :n, :n].copy()
        self._trace = np.concatenate([self._upper[0] == self._upper[1], np.ones(m + 2), [0.0]])

    def metric(self, proof: np.ndarray) -> np.ndarray:
        """Return P."""
        return _combine(proof, self._metric_basis)

    def multipliers(self, proof: np.ndarray) -> np.ndarray:
        """Return the diagonal of Λ."""
        return proof[len(self._upper[0]) : -3]

    def matrix(self, weights: np.ndarray, proof: np.ndarray) -> np.ndarray:
        """Return F."""
        matrix = _combine(proof, self._diagonal)
        product = _combine(proof, self._placed) @ weights[:, :-1]
        matrix[:, : self._n_signals] += product
        matrix[: self._n_signals] += product.T
        matrix[self.shape.states, self.shape.states] += proof[-1] * self.metric(proof)
        return matrix

    def value(self, weights: np.ndarray, proof: np.ndarray) -> float:
        """Return the barrier, which is infinite unless the proof certifies the weights."""
        output_weight, input_weight, squared_rate = proof[-3:]
        if not (squared_rate < MAX_SQUARED_RATE and output_weight > 0 and input_weight > 0):
            return np.inf
        factor, failed = lapack.dpotrf(self.matrix(weights, proof), lower=True)
        if failed:
            return np.inf
        gain = np.sqrt(input_weight / output_weight) / (MAX_SQUARED_RATE - squared_rate)
        volume = 2 * np.log(factor.diagonal()).sum()
        return float(self._trace @ proof - volume + self.gain_weight * np.log(gain))

    def derivatives(self, weights: np.ndarray, proof: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Hessian by (parameters, proof).

        The Hessian of −log det F is taken as tr(F⁻¹ ∂ᵢF F⁻¹ ∂ⱼF), which leaves out the second
        derivatives of F and is never indefinite.
        """
        root, whitened, proof_gradient, proof_hessian = self._by_proof(weights, proof)
        # A weight changes F by abᵀ + baᵀ, so traces reduce to products of vectors.
        left = root @ _combine(proof, self._placed)
        right = np.zeros((len(root), weights.shape[1]))
        right[:, :-1] = root[:, : self._n_signals]
        rows, columns = free_entries(self.shape)
        mixed = left.T @ right
        crossed = mixed[rows][:, columns]
        count = len(rows)
        hessian = np.empty((count + self.size, count + self.size))
        hessian[:count, :count] = 2 * (
            (left.T @ left)[rows][:, rows] * (right.T @ right)[columns][:, columns]
            + crossed * crossed.T
        )
        hessian[count:, :count] = 2 * (left.T @ whitened @ right)[:, rows, columns]
        hessian[:count, count:] = hessian[count:, :count].T
        hessian[count:, count:] = proof_hessian
        return np.concatenate([-2 * mixed[rows, columns], proof_gradient]), hessian

    def centre(self, weights: np.ndarray, proof: np.ndarray, n_steps: int) -> np.ndarray:
        """Improve a valid proof for fixed weights by damped Newton steps."""
        value = self.value(weights, proof)
        for _ in range(n_steps):
            _, _, gradient, hessian = self._by_proof(weights, proof)
            step = solve_positive(hessian, -gradient)
            if step is None or (decrement := -gradient @ step) < 0.05:
                break
            for length in 0.5 ** np.arange(30):
                trial = self.value(weights, proof + length * step)
                if trial < value - 0.2 * length * decrement:
                    proof, value = proof + length * step, trial
                    break
            else:
                break
            if decrement < 1:
                break
        return proof

    def first_proof(self, network: Network) -> np.ndarray | None:
        """Certify a network whose units affect nothing yet; None if A is not stable enough."""
        A = network.weights[self.shape.states, self.shape.states]
        radius = np.abs(np.linalg.eigvals(A)).max()
        if radius**2 >= MAX_SQUARED_RATE:
            return None
        squared_rate = (radius**2 + MAX_SQUARED_RATE) / 2
        metric = solve_discrete_lyapunov(A.T / np.sqrt(squared_rate), np.eye(len(A)))
        metric = ((metric + metric.T) / np.trace(metric))[self._upper]
        for small in 0.1 ** np.arange(1, 16):
            rest = np.full(self.shape.n_units + 1, small)
            proof = np.concatenate([metric, rest, [small**-0.5, squared_rate]])
            if np.isfinite(self.value(network.weights, proof)):
                return self.centre(network.weights, proof, 60)
        return None

    def _by_proof(self, weights: np.ndarray, proof: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return R with F⁻¹ = RᵀR, each R ∂F Rᵀ, and the gradient and Hessian by the proof."""
        factor, _ = lapack.dpotrf(self.matrix(weights, proof), lower=True)
        root, _ = lapack.dtrtri(factor, lower=True)
        states = self.shape.states
        half = self._diagonal / 2
        half[:, :, : self._n_signals] += self._placed @ weights[:, :-1]
        half[:, states, states] += proof[-1] / 2 * self._metric_basis
        half[-1, states, states] = self.metric(proof) / 2
        half = root @ half @ root.T
        whitened = half + half.transpose(0, 2, 1)
        flat = whitened.reshape(self.size, -1)
        gradient = self._trace - flat[:, :: len(root) + 1].sum(axis=1)
        hessian = flat @ flat.T
        # log γ² is concave; the size of its curvature keeps Newton's step short and downhill.
        inverses = 1 / np.array([proof[-3], proof[-2], MAX_SQUARED_RATE - proof[-1]])
        gradient[-3:] += self.gain_weight * inverses * [-0.5, 0.5, 1.0]
        hessian[-3:, -3:] += np.diag(self.gain_weight * inverses**2 * [0.5, 0.5, 1.0])
        return root, whitened, gradient, hessian


@cache
def barrier_for(shape: Shape, gain_weight: float) -> Barrier:
    """Return the barrier of a shape, whose tables are built once."""
    return Barrier(shape, gain_weight)


def solve_positive(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray | None:
    """Solve by Cholesky's method; None if round-off has made the matrix indefinite."""
    _, solution, failed = lapack.dposv(matrix.T, vector, lower=True)
    return None if failed or not np.isfinite(solution).all() else solution


def _combine(coefficients: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return (coefficients @ matrices.reshape(len(matrices), -1)).reshape(matrices.shape[1:])
