import numpy as np
import pytest
from scipy.signal import lfilter

from stablesysid.analysis.declarations import dependence_warnings, memory_warnings
from stablesysid.trajectory import Trajectory


@pytest.mark.parametrize("memory", [0, 5, 60])
def test_a_true_memory_raises_few_false_alarms(memory):
    rng, alarms = np.random.default_rng(memory), 0
    for _ in range(100):
        signal = np.convolve(rng.standard_t(3, 2000), np.ones(memory + 1), "valid")[:, None]
        alarms += len(memory_warnings(Trajectory(None, signal), signal, memory, 0))
    assert alarms <= 2


def test_slow_decay_and_repeated_excitation_are_noticed(rng):
    white = rng.standard_normal((4000, 1))
    slow = lfilter([1], [1, -0.95], white, axis=0)
    assert memory_warnings(Trajectory(None, slow), white, 5, 0)
    repeated = np.tile(rng.choice([-1.0, 1.0], 500), 8)
    assert "lag of 500" in memory_warnings(Trajectory(repeated, white), white, 50, 0)[0]


def test_a_true_dependence_passes_and_a_tenth_of_it_does_not(rng):
    noise = rng.choice([-1.0, 1.0], 5001)
    run = Trajectory(None, noise[1:] + noise[:-1])
    assert not dependence_warnings(run, 2.0)
    assert dependence_warnings(run, 0.2)
