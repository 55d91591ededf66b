"""The mean of several models, as one model with one proof."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from stablesysid._training.network import Network
from stablesysid._training.objective import Iterate


def averaged(members: Sequence[Iterate]) -> Iterate:
    """Run models of one shape side by side, and average their outputs.

    Their dissipation inequalities add up, so the sum of their metrics proves the slowest rate.
    """
    part, count = members[0].network.shape, len(members)
    shape = replace(part, n_states=count * part.n_states, n_units=count * part.n_units)
    weights = np.zeros(shape.matrix)
    for index, member in enumerate(members):
        states = index * part.n_states + np.arange(part.n_states)
        units = shape.n_states + index * part.n_units + np.arange(part.n_units)
        rows = np.r_[states, units, shape.outputs]
        columns = np.r_[states, units, shape.inputs, -1]
        weights[np.ix_(rows, columns)] += member.network.weights
    weights[shape.outputs] /= count
    network = Network(shape, weights, np.hstack([member.network.starts for member in members]))

    # Scaled to τ = 1/count each, the proofs give τ = 1 for the mean, by convexity.
    proofs = [
        np.append(member.proof[:-1] / (count * member.proof[-3]), member.proof[-1])
        for member in members
        if member.proof is not None
    ]
    if not proofs:
        return Iterate(network, None)
    barrier = members[0].barrier
    metric = block_diag(*map(barrier.metric, proofs))
    last = [1.0, sum(proof[-2] for proof in proofs), max(proof[-1] for proof in proofs)]
    upper = metric[np.triu_indices(len(metric))]
    return Iterate(network, np.concatenate([upper, *map(barrier.multipliers, proofs), last]))
