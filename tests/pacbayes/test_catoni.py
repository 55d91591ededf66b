import math
from types import SimpleNamespace

import numpy as np
import pytest

from stablesysid.errors import InputError
from stablesysid.pacbayes import (
    corrected_log_psi,
    printed_corollary_1,
    printed_log_psi,
    printed_theorem_2,
    theorem_a,
)

SETTING = {
    "initial_norm": 0.5,
    "lipschitz": 2.0,
    "amplitude": 3.0,
    "dependence": 0.25,
    "n_steps": 100,
    "inverse_temperature": 5.0,
}
POSTERIOR = {"empirical_loss": 0.1, "divergence": 2.0, "inverse_temperature": 10.0}


def constants(rate):
    return SimpleNamespace(
        overshoot=1.5, rate=rate, input_gain=2.0, readout_gain=0.5, feedthrough_gain=1.0
    )


def test_log_psi_by_hand():
    # G = 3, H = 4 and ψ₀ = 1.
    assert printed_log_psi(constants(0.5), **SETTING) == pytest.approx((2 * 21.75**2, 0.3 * 24.5))
    corrected = corrected_log_psi(constants(0.5), equilibrium_norm=2.0, **SETTING)
    assert corrected == pytest.approx((2 * 25**2, 0.3 * 26.5))


def test_unstable_members_of_a_population_are_infinite():
    for values in printed_log_psi(constants(np.array([0.5, 1.0, 3.0])), **SETTING):
        assert np.isinf(values).tolist() == [False, True, True]


def test_printed_forms_average_and_maximise_without_overflow():
    log_psi = ([5000.0, 0.0], [1.0, 1.0])
    start = 0.1 + (2 + math.log(10)) / 10
    assert printed_theorem_2(log_psi=log_psi, delta=0.1, **POSTERIOR) == pytest.approx(
        start + (5001 - math.log(2)) / 20
    )
    assert printed_corollary_1(log_psi=log_psi, delta=0.1, **POSTERIOR) == pytest.approx(
        start + 500.1
    )
    with pytest.raises(InputError, match="delta"):
        printed_theorem_2(log_psi=log_psi, delta=0.95, **POSTERIOR)


def test_theorem_a_takes_suprema_and_pays_for_choices():
    options = {"log_psi": ([4.0, 0.0], 1.0), "n_steps": 10, "n_choices": 5, **POSTERIOR}
    certificate = theorem_a(baseline=0.5, **options)
    assert certificate.bound == pytest.approx(0.1 + (2 + math.log(100) + 2.5) / 10)
    assert certificate.vacuous
    assert theorem_a(ceiling=1.0, **options).bound == 1.0
