"""Peak memory and CPU time of the default fit on a million simulated rows (Linux only).

python benchmarks/long_record.py
"""

import json
import resource

import accuracy
import numpy as np
from records import Record
from scipy.signal import lfilter

from stablesysid import Trajectory

N_ROWS = 1_000_000
NOISE = 0.02


def wiener_run(n_rows, rng):
    """Simulate a resonance followed by a saturation."""
    inputs = rng.normal(size=n_rows)
    outputs = np.tanh(lfilter([0, 0.3], [1, -1.3, 0.6], inputs))
    return Trajectory(inputs, outputs + NOISE * rng.normal(size=n_rows))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    record = Record(wiener_run(N_ROWS, rng), {"test": wiener_run(10_000, rng)}, "")
    accuracy.compile_kernels()
    result = accuracy.trial(record, seed=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps(result | {"noise": NOISE, "peak_gigabytes": peak}, indent=2))
