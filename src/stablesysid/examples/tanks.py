"""A simulated laboratory rig, for trying the tools before bringing measurements."""

import math

import numpy as np

from stablesysid._arrays import as_count
from stablesysid.errors import InputError
from stablesysid.trajectory import Trajectory

_SAMPLE_TIME = 5.0  # seconds
_SUBSTEPS = 4
_PUMP = 0.2  # cm/s for each volt
_OUTLET = 0.25  # cm/s for each √cm of head
_HEIGHT = 40.0  # cm
_SETTLING = 60  # rows that are run before the record starts


def tank_rig(n_steps: int, *, rng: np.random.Generator, noise: float = 0.1) -> Trajectory:
    """Simulate a pump that fills one tank, which drains through a second.

    By Torricelli's law the levels, in centimetres, obey::

        dx₁/dt = 0.2 u − 0.25 √x₁,    dx₂/dt = 0.25 (√x₁ − √x₂),

    and a tank overflows at 40 cm. The pump voltage u, between 1 and 8, is the sum of two random
    staircases whose steps last 20 and 4 rows. Rows are 5 seconds apart.

    Parameters
    ----------
    noise : float
        Standard deviation, in centimetres, of the sensor on the second tank.

    Returns
    -------
    Trajectory
        With the input ``pump`` and the output ``level``.

    Examples
    --------
    >>> tank_rig(100, rng=np.random.default_rng(0)).outputs.shape
    (100, 1)
    """
    total = as_count(n_steps, "n_steps") + _SETTLING
    if not 0 <= noise < math.inf:
        raise InputError(f"noise is a standard deviation, so it cannot be {noise!r}.")

    def staircase(low: float, high: float, hold: int) -> np.ndarray:
        return np.repeat(rng.uniform(low, high, total // hold + 1), hold)[:total]

    pump = staircase(2, 7, 20) + staircase(-1, 1, 4)
    step = _SAMPLE_TIME / _SUBSTEPS
    upper = lower = 13.0
    levels = []
    for voltage in pump.tolist():
        levels.append(lower)
        for _ in range(_SUBSTEPS):
            between, out = _OUTLET * math.sqrt(upper), _OUTLET * math.sqrt(lower)
            upper = min(upper + step * (_PUMP * voltage - between), _HEIGHT)
            lower = min(lower + step * (between - out), _HEIGHT)
    measured = np.array(levels[_SETTLING:]) + noise * rng.standard_normal(n_steps)
    return Trajectory(pump[_SETTLING:], measured, ["pump"], ["level"], sample_time=_SAMPLE_TIME)
