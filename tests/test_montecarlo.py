import numpy as np
import pytest

from stablesysid import InputError
from stablesysid.montecarlo import estimate, fit_exponent, repeat


def test_more_trials_extend_the_earlier_ones_and_leave_later_calls_alone():
    def two_calls(count):
        rng = np.random.default_rng(3)
        return repeat(lambda r: r.normal(), count, rng), repeat(lambda r: r.normal(), 2, rng)

    (few, after_few), (many, after_many) = two_calls(3), two_calls(5)
    assert few.tolist() == many[:3].tolist()
    assert after_few.tolist() == after_many.tolist()
    assert len({*many, *after_many}) == 7


def test_dictionaries_are_stacked_by_key(rng):
    assert repeat(lambda r: {"pair": r.normal(size=2)}, 3, rng)["pair"].shape == (3, 2)


@pytest.mark.parametrize("n_repetitions", [1, 12])
def test_the_exponents_standard_error_matches_its_scatter(rng, n_repetitions):
    x, count = np.geomspace(1, 100, 6), 400
    fits = [
        fit_exponent(x, 3 * x**-0.5 * rng.lognormal(sigma=0.2, size=(n_repetitions, 6)))
        for _ in range(count)
    ]
    centre = estimate([fit.value for fit in fits])
    assert abs(centre.mean + 0.5) < 4 * centre.standard_error
    excess = estimate([(fit.value + 0.5) ** 2 - fit.standard_error**2 for fit in fits])
    assert abs(excess.mean) < 4 * excess.standard_error


def test_a_power_law_refuses_values_without_a_logarithm():
    with pytest.raises(InputError, match="positive"):
        fit_exponent([1, 2, 3], [1, 0, 1])
