"""Each way to print a false certificate does fail, and its remedy does not.

Two more are tested where they are prevented: a loss or scaling taken from the hold-out in
analysis/test_certifying.py, and a posterior with no limit on β in test_gaussian_posterior.py.
"""

import itertools

import numpy as np
import pytest

from stablesysid import pacbayes
from stablesysid.claims.book._bursts import count_law, worst_failure
from stablesysid.stability import GainSequence, gain_sequence, one_step_gains
from stablesysid.systems import RNN

LOSS, CONSTANT = pacbayes.absolute_loss(1.0), GainSequence([0.0])


def hold_out(score, n_steps, gains=CONSTANT, dependence=0.0, **options):
    return pacbayes.theorem_c1(
        LOSS, gains, empirical_loss=score, n_steps=n_steps, input_diameter=1.0, transient=0.0,
        dependence=dependence, **options,
    ).bound  # fmt: skip


def test_the_exact_law_of_bursts_matches_enumeration():
    rate, length, n_steps = 0.2, 3, 6
    law = np.zeros(n_steps + 1)
    for events in itertools.product([0, 1], repeat=n_steps + length - 1):
        lost = sum(max(events[t : t + length]) for t in range(n_steps))
        law[lost] += np.prod(np.where(events, rate, 1 - rate))
    risk = np.array([1 - (1 - rate) ** length])
    assert count_law(risk, length, n_steps, n_steps)[0] == pytest.approx(law)


def test_past_outputs_as_inputs_need_their_delay_counted():
    rate, n = 0.00151, 1000
    outputs = np.random.default_rng(0).random((4000, n + 1)) < rate
    counts, risk = np.diff(outputs).sum(axis=1), 2 * rate * (1 - rate)
    persistence = RNN([[0.0]], [[0.0]], [[0.0]], [[1.0]], output_activation="identity")

    def failures(gains):
        bounds = np.array([hold_out(count / n, n, gains) for count in range(counts.max() + 1)])
        return np.mean(bounds[counts] < risk)

    assert failures(gain_sequence(persistence)) == pytest.approx(0.22, abs=0.03)
    assert failures(one_step_gains(persistence)) <= 0.05


def test_a_union_over_models_does_not_cover_a_vote_among_them():
    """Labels are coin flips on inputs that never recur, so every model has risk one half."""
    rng, n, n_models = np.random.default_rng(1), 300, 299
    shared = {"confidence": 1 - 0.05 / (n_models + 1)}
    vote_fails, best_fails = [], []
    for _ in range(100):
        labels, tables = rng.choice([-1, 1], n), rng.choice([-1, 1], (n_models, n))
        agreement = tables @ labels
        vote = np.sign(agreement @ tables + 0.5)
        vote_fails.append(hold_out(np.mean(vote != labels), n, **shared) < 0.5)
        best_fails.append(
            hold_out(np.mean(tables[agreement.argmax()] != labels), n, **shared) < 0.5
        )
    assert np.mean(vote_fails) > 0.9
    assert np.mean(best_fails) <= 0.05


def test_a_range_read_from_the_hold_out_misses_rare_errors():
    rng, n, rate = np.random.default_rng(2), 200, 0.005
    errors = np.where(rng.random((300, n)) < rate, 1.0, 0.01)

    def fails(record, max_error):
        loss = pacbayes.square_loss(max_error)
        bound = pacbayes.theorem_e(
            loss, CONSTANT, empirical_loss=np.mean(record**2), n_steps=n, input_diameter=0.0,
            transient=0.0, memory=0,
        ).bound  # fmt: skip
        return bound < rate + (1 - rate) * 0.01**2

    assert np.mean([fails(record, record.max()) for record in errors]) > 0.25
    assert np.mean([fails(record, 1.0) for record in errors]) <= 0.05


@pytest.mark.parametrize("length", [2, 5, 11])
def test_a_bound_for_independent_losses_fails_on_bursts(length):
    n, dependence = 500, length * (length - 1) / 2
    counts = np.arange(12)
    assert worst_failure(lambda k: hold_out(k / n, n), length, n, counts=counts) > 0.09
    honest = worst_failure(
        lambda k: hold_out(k / n, n, CONSTANT, dependence), length, n, counts=counts
    )
    assert honest <= 0.05
