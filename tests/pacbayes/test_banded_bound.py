import numpy as np
import pytest

from stablesysid import pacbayes
from stablesysid.errors import InputError
from stablesysid.examples import rnn_generator
from stablesysid.pacbayes import banded_bound
from stablesysid.pacbayes.sensitivity import error_tail
from stablesysid.stability import GainSequence, gain_sequence, transient
from stablesysid.systems import RNN

PREDICTOR = RNN(0.1 * np.eye(2), [[0.8], [-0.5]], [[0.4, -0.3]], [[1.0]], [0.4, 0.3], [-0.1])
GENERATOR = rnn_generator()
DECAY = gain_sequence(GENERATOR.system, method="table").scaled(2 * GENERATOR.noise_radius)


def errors_of(record):
    return np.abs(record[:, 0] - PREDICTOR.predict(record[:, 1])[:, 0])


def banded(errors, pilot, dependence, loss=None):
    return pacbayes.theorem_f(
        loss or pacbayes.square_loss(2.0),
        gain_sequence(PREDICTOR),
        errors=errors,
        pilot_errors=pilot,
        input_diameter=2.0,
        transient=transient(PREDICTOR, input_radius=1.0, warmup=1000),
        dependence=dependence,
    )


def test_reference_predictor_is_bounded_within_twice_its_risk():
    errors = errors_of(GENERATOR.system.predict(GENERATOR.noise(300_000, np.random.default_rng(0))))
    risk = np.mean(errors[100:] ** 2)
    assert risk == pytest.approx(0.007075, rel=0.015)
    whole, summed = (banded(errors[1000:10_000], errors[:1000], d).bound for d in (DECAY, 2.0))
    assert risk < whole < 2 * risk
    assert whole < summed < 3.2 * risk


def test_old_noise_moves_a_real_error_by_no_more_than_the_shift():
    rng, gains = np.random.default_rng(1), gain_sequence(PREDICTOR)
    for _ in range(50):
        noise, other = GENERATOR.noise(40, rng), GENERATOR.noise(40, rng)
        other[30:] = noise[30:]
        first, second = (errors_of(GENERATOR.system.predict(e))[30:] for e in (noise, other))
        assert (
            np.abs(first - second) <= [error_tail(gains, k, 2.0, DECAY) for k in range(10)]
        ).all()


def test_bands_tile_the_loss_and_ignore_the_hold_out(monkeypatch):
    chosen, choose = [], banded_bound._choose_bands

    def spy(*arguments):
        chosen.append(choose(*arguments))
        return chosen[-1]

    monkeypatch.setattr(banded_bound, "_choose_bands", spy)
    rng = np.random.default_rng(2)
    pilot, errors = rng.exponential(0.05, 300), rng.uniform(0, 2, 2000)
    banded(errors, pilot, 2.0)
    banded(errors / 50, pilot, 2.0)
    assert chosen[0] == chosen[1]
    assert sum(band.share(errors) for band in chosen[0]) == pytest.approx(np.mean(errors**2))


def test_failures_are_rare_when_errors_have_a_long_tail_and_fade_slowly():
    rng, fade, n = np.random.default_rng(3), 0.7 ** np.arange(12), 1500

    def draw(n_steps):
        shocks = rng.random(n_steps + 11) ** 300
        return (np.lib.stride_tricks.sliding_window_view(shocks, 12) * fade[::-1]).max(axis=1)

    risk, found = np.mean(draw(300_000) ** 2), []
    for errors in (draw(n) for _ in range(30)):
        certificate = pacbayes.theorem_f(
            pacbayes.square_loss(1.0), GainSequence([0.0]), errors=errors[300:],
            pilot_errors=errors[:300], input_diameter=0.0, transient=0.0,
            dependence=GainSequence(fade), confidence=0.8,
        )  # fmt: skip
        found.append([certificate.empirical_loss, certificate.bound])
    naive, certified = np.mean(np.array(found) < risk, axis=0)
    assert certified <= 0.2 < naive


def test_other_losses_and_signed_errors_are_refused():
    with pytest.raises(InputError, match="square or the clipped"):
        banded([0.1], [0.1], 2.0, pacbayes.absolute_loss(2.0))
    with pytest.raises(InputError, match="none below 0"):
        banded([-0.1], [0.1], 2.0)
