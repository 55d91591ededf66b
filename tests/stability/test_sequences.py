import numpy as np
import pytest

from stablesysid.errors import InputError
from stablesysid.stability import GainSequence

LONG = 6000


def random_gains(rng):
    return GainSequence(rng.random(rng.integers(1, 6)), rng.random(), rng.uniform(0, 0.97))


def test_closed_forms_match_long_sums():
    rng = np.random.default_rng(0)
    for _ in range(20):
        gains = random_gains(rng)
        terms, lags = gains.terms(LONG), np.arange(LONG)
        assert gains.total == pytest.approx(terms.sum())
        assert gains.past == pytest.approx(terms[1:].sum())
        assert gains.moment == pytest.approx(terms @ lags)
        for m in (0, 2, 40):
            assert gains.tail_sums(41)[m] == pytest.approx(terms[m + 1 :].sum(), 1e-9, 0)
            assert gains.tail_moments(41)[m] == pytest.approx(
                (terms * lags)[m + 1 :].sum(), 1e-9, 0
            )


def test_minimum_is_termwise_and_never_below_it():
    slow, fast = GainSequence.geometric(1, 1, 0.9), GainSequence.geometric(2, 50, 0.5)
    expected = np.minimum(slow.terms(300), fast.terms(300))
    np.testing.assert_allclose(slow.minimum(fast).terms(300), expected)
    crossing_late = GainSequence.geometric(2, 1e3, 0.85)
    expected = np.minimum(slow.terms(300), crossing_late.terms(300))
    assert (slow.minimum(crossing_late).terms(300) >= expected * (1 - 1e-12)).all()


def test_series_is_the_convolution_with_a_safe_tail():
    rng = np.random.default_rng(1)
    pairs = [(random_gains(rng), random_gains(rng)) for _ in range(10)]
    equal = GainSequence.geometric(0, 1, 0.9)
    for first, second in [*pairs, (equal, equal), (GainSequence([1, 2]), GainSequence([3]))]:
        joined = first.then(second)
        expected = np.convolve(first.terms(LONG), second.terms(LONG))[:LONG]
        assert (joined.terms(LONG) >= expected * (1 - 1e-9) - 1e-300).all()
        assert joined.total == pytest.approx(first.total * second.total, rel=1e-9)
        moment = first.total * second.moment + first.moment * second.total
        assert joined.moment == pytest.approx(moment, rel=1e-9)


def test_delay_and_scale():
    gains = GainSequence.geometric(1, 0.5, 0.5)
    assert gains.delayed(2).terms(5).tolist() == [0, 0, 1, 0.5, 0.25]
    assert gains.delayed().moment == pytest.approx(gains.moment + gains.total)
    assert gains.scaled(-3).total == pytest.approx(3 * gains.total)


def test_an_unstable_member_is_infinite_and_never_nan():
    batch = GainSequence.geometric(0.0, [1.0, 0.0, np.nan], [0.5, 1.0, 0.0])
    assert batch.is_finite.tolist() == [True, False, False]
    for derived in (batch, batch.then(batch), batch.scaled(0.0), batch.delayed()):
        assert np.isfinite(derived.moment[0])
        assert np.isposinf(derived.tail_moments(2000)[1:]).all()
    assert batch[0].total == 2.0
    assert batch.minimum(GainSequence([3.0])).total.tolist() == [0.0, 3.0, 3.0]


def test_negative_gains_are_refused():
    with pytest.raises(InputError, match="negative"):
        GainSequence([1.0, -0.1])
