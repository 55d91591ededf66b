"""Oversized input is refused from its headers, before it is loaded."""

import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io

from stablesysid import files
from stablesysid.errors import InputError
from stablesysid.files import _limits


def assert_refused_in_little_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            files.inspect(path)
        assert tracemalloc.get_traced_memory()[1] < 12_000_000
    finally:
        tracemalloc.stop()


def test_too_many_lines(saved):
    path = saved(b"1\n" * (_limits.MAX_ROWS + 10_000))
    assert_refused_in_little_memory(path, "limit of 20,000,000 rows")


def test_an_endless_line(saved):
    assert_refused_in_little_memory(saved(b"1," * 10_000_000), "line of over")


def test_too_many_columns(saved):
    assert_refused_in_little_memory(saved("1," * 6000 + "1\n"), "limit of 5,000 columns")


def test_an_array_header_that_promises_too_much(tmp_path):
    with (tmp_path / "log.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 1000)}
        np.lib.format.write_array_header_1_0(file, header)
    assert_refused_in_little_memory(tmp_path / "log.npy", "80 GB, over the limit")


@pytest.mark.parametrize("kind", ["npz", "mat", "parquet"])
def test_small_files_that_expand(tmp_path, monkeypatch, kind):
    path, zeros = tmp_path / f"log.{kind}", np.zeros(3_000_000)
    if kind == "npz":
        np.savez_compressed(path, y=zeros)
    elif kind == "mat":
        scipy.io.savemat(path, {"inner": {"y": zeros}}, do_compression=True)
    else:
        pytest.importorskip("pyarrow.parquet", reason="the parquet extra is not installed")
        pd.DataFrame({"y": zeros}).to_parquet(path)
    monkeypatch.setattr(_limits, "MAX_UNPACKED_BYTES", 10**7)
    monkeypatch.setattr(_limits, "MAX_ROWS", 10**6)
    assert_refused_in_little_memory(path, "over the limit")


def test_a_workbook_that_expands(tmp_path):
    pd.DataFrame({"y": [1, 2]}).to_excel(tmp_path / "log.xlsx")
    with zipfile.ZipFile(tmp_path / "log.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 30_000_000)
    assert_refused_in_little_memory(tmp_path / "log.xlsx", "expands over 200 times")


def test_the_limit_itself_is_accepted(saved, monkeypatch):
    monkeypatch.setattr(_limits, "MAX_ROWS", 50)
    assert files.inspect(saved("y\n" + "1.5\n" * 50)).rows == 50
    with pytest.raises(InputError, match="limit of 50 rows"):
        files.inspect(saved("y\n" + "1.5\n" * 51))
