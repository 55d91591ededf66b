import numpy as np
import pytest
from scipy.special import k1

from stablesysid.claims.sattar_oymak.uniform_convergence import log_tail


def test_the_tail_of_a_product_of_chi_squares_matches_its_bessel_form():
    lipschitz = (2 * np.sqrt(2) + 20) ** 2 / 2
    root = 4 * np.log(3 * (2 * lipschitz + 1))
    assert log_tail(2, 2) == pytest.approx(np.log(root * k1(root)), rel=1e-6)
