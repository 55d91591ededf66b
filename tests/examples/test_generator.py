import numpy as np
import pytest
from scipy import stats

from stablesysid.errors import InputError
from stablesysid.examples import DataGenerator, rnn_generator
from stablesysid.stability import data_constants
from stablesysid.systems import RNN


def test_the_example_has_the_papers_constants():
    generator = rnn_generator()
    constants = data_constants(generator.system, generator.noise_radius)
    assert constants.amplitude == pytest.approx(np.sqrt(2))
    assert constants.dependence == pytest.approx(1.989, abs=1e-3)


def test_reference_risks():
    record = rnn_generator().sample(200_000, np.random.default_rng(0))
    predictor = RNN(0.1 * np.eye(2), [[0.8], [-0.5]], [[0.4, -0.3]], 1.0, [0.4, 0.3], [-0.1])
    for predictions, risk in [
        (record.outputs.mean(), 0.2330),
        (predictor.predict(record.inputs), 0.007075),
    ]:
        blocks = ((record.outputs - predictions) ** 2).reshape(100, -1).mean(axis=1)
        assert abs(blocks.mean() - risk) < 5 * stats.sem(blocks)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_noise_is_a_gaussian_conditioned_on_the_ball(size):
    rng = np.random.default_rng(1)
    system = RNN(0.5, np.ones((1, size)), 1.0, np.ones((1, size)))
    noise = DataGenerator(system, 1.5).noise(50_000, rng)
    squares, mass = (noise**2).sum(axis=1), stats.chi2.cdf(1.5**2, size)
    assert squares.max() <= 1.5**2
    assert stats.kstest(squares, lambda x: stats.chi2.cdf(x, size) / mass).pvalue > 1e-4
    variance = stats.chi2.cdf(1.5**2, size + 2) / mass
    for moments, expected in [(noise, 0.0), (noise**2, variance)]:
        assert (np.abs(moments.mean(axis=0) - expected) < 5 * stats.sem(moments)).all()


def test_a_slow_generator_burns_in_for_longer_and_an_unstable_one_is_refused():
    assert 0.99 ** rnn_generator(rate=0.99).burn_in < 1e-15
    with pytest.raises(InputError, match="forgets its start"):
        DataGenerator(RNN(1.0, 1.0, 1.0, 0.0), 1.0)
