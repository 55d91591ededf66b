import numpy as np
import pytest
from scipy.integrate import solve_ivp

from stablesysid import InputError
from stablesysid.examples import tank_rig


def test_the_rig_follows_torricellis_law(rng):
    run = tank_rig(200, rng=rng, noise=0, disturbance=0)

    def flows(time, x, voltage):
        return [0.2 * voltage - 0.25 * x[0] ** 0.5, 0.25 * (x[0] ** 0.5 - x[1] ** 0.5)]

    state, levels = [10.0, 10.0], []
    for voltage in run.inputs[:, 0]:
        levels.append(state[1])
        state = solve_ivp(flows, (0, run.sample_time), state, args=(voltage,)).y[:, -1]
    # The start is forgotten by row 80; what remains is the error of Euler's method.
    np.testing.assert_allclose(run.outputs[80:, 0], levels[80:], rtol=0.02)


def test_the_pump_holds_no_level_for_longer_than_its_memory(rng):
    pump = tank_rig(50_000, rng=rng).inputs[:, 0]
    assert 1 <= pump.min() < pump.max() <= 8
    assert np.corrcoef(pump[:-5], pump[5:])[0, 1] > 0.5
    assert abs(np.corrcoef(pump[:-40], pump[40:])[0, 1]) < 4 / np.sqrt(50_000 / 20)


def test_negative_noise_is_refused(rng):
    with pytest.raises(InputError, match="standard deviation"):
        tank_rig(10, rng=rng, noise=-1)
