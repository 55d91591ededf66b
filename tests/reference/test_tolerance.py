import runpy
from pathlib import Path

import pytest

Approximate = runpy.run_path(str(Path(__file__).with_name("conftest.py")))["Approximate"]


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("rate 0.912345", "rate 0.912349", True),
        ("rate 0.912345", "rate 0.912545", False),
        ("0.913", "0.912", True),
        ("0.914", "0.912", False),
        ("0.9", "0.8", False),
        ("0.5", "0.50001", True),
        ("1.0", "1.01", False),
        ("1.23e-05", "1.24e-05", True),
        ("1.23e-05", "1.23e-04", False),
        ("1e-16", "-3e-15", True),
        ("0.25", "-0.25", False),
        ("100000 steps", "100001 steps", False),
        ("holds", "fails", False),
        ("1.0", "nan", False),
        ("1.0 2.0", "1.0", False),
        ("a\n-----\n0.25 x", "a\n------\n0.25    x", True),
    ],
)
def test_tolerance(first, second, agree):
    assert (Approximate(first) == Approximate(second)) is agree
    assert (Approximate(second) != Approximate(first)) is not agree
