"""Choosing columns and rows, missing values, several sources, and data in memory."""

import numpy as np
import pandas as pd
import pytest

from stablesysid import files
from stablesysid.errors import InputError, StablesysidWarning

FRAME = pd.DataFrame({"pump": [1, 0, 1, 0, 1], "valve": 0.5, "Level (m)": [5.0, 7, 6, 9, 8]})


@pytest.mark.parametrize("inputs", ["pump,valve", " PUMP , 2", "1-2", [1, "column 2"], range(1, 3)])
def test_columns_by_name_or_number(inputs):
    (run,) = files.read(FRAME, inputs=inputs, outputs="level")
    assert (run.input_names, run.output_names) == (("pump", "valve"), ("Level (m)",))
    assert np.array_equal(np.c_[run.inputs, run.outputs], FRAME.to_numpy())


def test_without_inputs_the_run_has_outputs_alone():
    assert files.read(FRAME, outputs=3)[0].inputs.shape == (5, 0)


def test_states_have_one_row_more_than_inputs():
    (run,) = files.read(FRAME, inputs="pump", states="2,3")
    assert np.array_equal(run.states, FRAME.to_numpy()[:, 1:])
    assert run.inputs.ravel().tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("rows", ["1:4", slice(1, -1), range(1, 4), " 1 : -1"])
def test_a_range_of_rows(rows):
    assert files.read(FRAME, outputs=3, rows=rows)[0].outputs.ravel().tolist() == [7, 6, 9]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outputs": "levle"}, r"Did you mean 'Level \(m\)'"),
        ({"outputs": 0}, "numbered from 1 to 3"),
        ({"outputs": "4"}, "numbered from 1 to 3"),
        ({"outputs": 1.5}, "by name or by number"),
        ({}, "Choose the --outputs"),
        ({"inputs": "pump", "outputs": 1}, "chosen twice"),
        ({"outputs": 1, "states": 2}, "not both"),
        ({"outputs": 1, "rows": "0:6"}, "has 5 rows"),
        ({"outputs": 1, "rows": "3:2"}, "has 5 rows"),
        ({"outputs": 1, "rows": "3-5"}, "START:STOP"),
        ({"outputs": 1, "rows": "4:"}, "no two consecutive"),
        ({"outputs": 1, "missing": "drop"}, "'refuse' or 'split'"),
        ({"outputs": 1, "sep": ";"}, "no reader option 'sep'"),
        ({"outputs": 1, "encoding": "klingon"}, "unknown"),
        ({"outputs": 1, "delimiter": ";;"}, "one punctuation mark"),
    ],
)
def test_bad_choices(arguments, message):
    with pytest.raises(InputError, match=message):
        files.read(FRAME, **arguments)


def test_names_that_could_mean_two_columns_are_refused(saved):
    path = saved("T,t,y,y\n1,5,3,4\n2,3,5,6\n")
    assert files.read(path, outputs="t")[0].outputs.ravel().tolist() == [5, 3]
    with pytest.raises(InputError, match="matches columns 3 and 4"):
        files.read(path, outputs="y")
    with pytest.raises(InputError, match="Write 'column 1' or 'column 2'"):
        files.read({"2": [1, 2], "y": [3, 4]}, outputs="2")


def test_a_missing_value_is_refused_or_splits_and_other_columns_do_no_harm(saved):
    path = saved("Rig\nu,y\n1,1.5\n2,2.5\n3,\n4,4.5\n5,NaN\n6,6.5\n7,7.5\n")
    with pytest.raises(InputError, match=r"row 3 \(line 5\), column 'y'.*2 rows.*--missing split"):
        files.read(path, inputs="u", outputs="y")
    with pytest.warns(StablesysidWarning, match="3 of 7 rows were left out"):
        runs = files.read(path, inputs="u", outputs="y", missing="split")
    assert [run.inputs.ravel().tolist() for run in runs] == [[1, 2], [6, 7]]
    assert files.read(path, outputs="u")[0].n_steps == 7
    assert files.read(path, outputs="y", rows="5:")[0].n_steps == 2


def test_blank_rows_split_on_request(saved):
    runs = files.read(saved("u,y\n1,2\n3,4\n,\n5,6\n7,8\n9,0\n"), outputs="y", missing="split")
    assert [run.n_steps for run in runs] == [2, 3]


def test_several_sources_are_several_runs_matched_by_name(saved):
    other = saved("level (m);PUMP\n1;2\n3;4\n")
    first, second = files.read([FRAME, other], inputs="pump", outputs="level")
    assert second.output_names == first.output_names
    assert second.outputs.ravel().tolist() == [1, 3]


def test_sources_that_do_not_belong_together_are_refused():
    with pytest.raises(InputError, match="Choose them by name"):
        files.read([FRAME, FRAME.iloc[:, ::-1]], inputs=1, outputs=3)
    with pytest.raises(InputError, match="sample time 2, and an earlier source has 1"):
        files.read([FRAME.assign(time=step * np.arange(5)) for step in (1, 2)], outputs=3)


@pytest.mark.parametrize(
    "source",
    [
        [3, 1, 2],
        [[3], [1], [2]],
        np.array([3, 1, 2], dtype=np.uint8),
        np.array([3, 1, 2], dtype=">f4"),
        np.array([(3,), (1,), (2,)], dtype=[("y", int)]),
        pd.Series([3, 1, 2], dtype="Int64"),
        pd.Series(["3", "1,0", "2"]),
        pd.Series([3, 1, 2], dtype="category"),
        pd.Series([3, 1, 2], index=pd.period_range("2020-01", periods=3, freq="M")),
        {"time": pd.to_timedelta([0, 1, 2], unit="s"), "y": [3, 1, 2], "label": list("abc")},
    ],
)
def test_one_signal_in_memory(source):
    assert files.read(source)[0].outputs.tolist() == [[3], [1], [2]]


def test_masked_and_nullable_cells_are_missing():
    for source in (np.ma.masked_equal([1, 2, 3], 2), pd.Series([1, None, 3], dtype="Int64")):
        with pytest.raises(InputError, match="row 2"):
            files.read(source)


def test_the_callers_data_are_not_changed():
    frame = pd.DataFrame({"y": [1.0, np.inf, 2.0]})
    assert files.inspect(frame).columns[0].missing == 1
    assert frame["y"][1] == np.inf


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 2, 2)), "shape"),
        (np.empty((0, 2)), "empty"),
        ([], "empty"),
        (None, "Give a path"),
        ([[1, 2], [3]], "differ in length"),
        (np.array([1j, 2]), "complex"),
        ("absent.csv", "does not exist"),
        (".", "not an ordinary file"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(InputError, match=message):
        files.read(source, outputs=1)


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "n_rows", "sample_time"),
    [
        ("cascaded_tanks/dataBenchmark.csv", "uEst", "yEst", 1024, 4),
        ("silverbox/SNLS80mV.csv", "V1", "V2", 131072, None),
        ("hair_dryer/dryer.dat", 1, 2, 1000, None),
        ("cd_player_arm/CD_player_arm.dat", "1,2", "3,4", 2048, None),
        ("cstr/cstr.dat", 2, "3,4", 7500, 0.1),
        ("tclab/energy_balance_data.txt", "Heater 1,Heater 2", "4,5", 599, 1),
        ("emps/DATA_EMPS.mat", "vir", "qm", 24841, 0.001),
    ],
)
def test_public_records_load_unchanged(benchmark_data, name, inputs, outputs, n_rows, sample_time):
    (run,) = files.read(benchmark_data / name, inputs=inputs, outputs=outputs)
    assert run.n_steps == n_rows
    assert run.sample_time == (sample_time and pytest.approx(sample_time, rel=0.01))
    if name.endswith(".dat"):
        assert np.array_equal(run.outputs[:, -1], np.loadtxt(benchmark_data / name)[:, -1])
