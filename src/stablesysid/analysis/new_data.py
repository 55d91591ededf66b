"""The record that a saved model is run on, and whether the model was trained for it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from stablesysid import files
from stablesysid._arrays import Array, as_series
from stablesysid.errors import InputError
from stablesysid.trajectory import Trajectory

if TYPE_CHECKING:
    from stablesysid.analysis.model import Model

# New noise from the same source always passes the old extremes a little, and now and then.
_NEAR, _OFTEN = 0.05, 0.01
_FAR = 0.3


def read_for(
    model: "Model", data: Any, inputs: Any, outputs: Any, options: Mapping[str, Any]
) -> "files.Rows":
    """Read the model's columns. Outputs that were not measured are NaN."""
    sample_time = None
    if isinstance(data, Trajectory):
        inputs = _in_order(data.inputs, data.input_names, model.input_names)
        outputs = _in_order(data.outputs, data.output_names, model.output_names)
        data, sample_time = None, data.sample_time
    elif _is_bare_inputs(model, data) and inputs is None:
        data, inputs = None, data
    if data is None:
        data, inputs, outputs = _named(model, inputs, outputs), None, None
    rows = files.read_rows(
        data,
        inputs=(list(model.input_names) or None) if inputs is None else inputs,
        outputs=list(model.output_names) if outputs is None else outputs,
        **options,
    )
    for what, names, values in (
        ("inputs", model.input_names, rows.inputs),
        ("outputs", model.output_names, rows.outputs),
    ):
        if values.shape[1] != len(names):
            raise InputError(
                f"The model's {what} are {list(names)}, but {values.shape[1]} columns were chosen "
                "for them. Choose one column for each, in that order."
            )
    return replace(rows, sample_time=sample_time or rows.sample_time)


def _in_order(values: Array, names: Sequence[str], wanted: Sequence[str]) -> Array:
    """Take the columns by name if they all have the model's names, and else by position."""
    if wanted and set(wanted) <= set(names):
        return values[:, [names.index(name) for name in wanted]]
    return values


def _is_bare_inputs(model: "Model", data: Any) -> bool:
    if not isinstance(data, np.ndarray | list | tuple):
        return False
    if len(data) and isinstance(data[0], str | os.PathLike | Trajectory):
        raise InputError("A model runs on one record at a time. Pass each in its own call.")
    return (np.shape(data)[1:] or (1,)) == (len(model.input_names),)


def _named(model: "Model", inputs: Any, outputs: Any) -> dict[str, Array]:
    if inputs is None and (model.input_names or outputs is None):
        raise InputError("Give a record, or arrays as inputs= and outputs=.")
    n_outputs = len(model.output_names)
    measured = np.empty((0, n_outputs)) if outputs is None else _with_gaps(outputs, n_outputs)
    if inputs is None:
        inputs = np.empty((len(measured), 0))
    driven = as_series(inputs, "inputs", None, len(model.input_names))
    if len(measured) > len(driven):
        raise InputError(f"There are {len(measured)} rows of outputs, but {len(driven)} of inputs.")
    table = np.full((len(driven), n_outputs), np.nan)
    table[: len(measured)] = measured
    names = model.input_names + model.output_names
    return dict(zip(names, np.hstack([driven, table]).T, strict=True))


def _with_gaps(outputs: Any, n_outputs: int) -> Array:
    try:
        values = np.asarray(outputs, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"outputs must be an array of numbers: {error}.") from error
    return np.where(
        np.isfinite(values).reshape(len(values), -1),
        as_series(np.nan_to_num(values), "outputs", None, n_outputs),
        np.nan,
    )


def range_warnings(model: "Model", names: Sequence[str], values: Array, what: str) -> list[str]:
    """Warn of each column that leaves its training range often, or by a long way."""
    messages = []
    for name, column in zip(names, values.T, strict=True):
        low, _, high = model.extents[name]
        column = column[np.isfinite(column)]
        beyond = np.maximum(low - column, column - high)
        width = (high - low) or 1e-9 * abs(high)
        if column.size and (
            beyond.max() > _FAR * width or np.mean(beyond > _NEAR * width) > _OFTEN
        ):
            messages.append(
                f"{what} {name!r} is outside the training range in {np.sum(beyond > 0):,} of "
                f"{len(column):,} rows: it spans {column.min():.4g} to {column.max():.4g}, and "
                f"training covered {low:.4g} to {high:.4g}. The model is extrapolating, so its "
                "validation error does not apply."
            )
    return messages


def sample_time_warnings(model: "Model", sample_time: float | None) -> list[str]:
    """Warn if the record was sampled at another rate than the training data."""
    if not model.sample_time or not sample_time or abs(sample_time / model.sample_time - 1) < 0.05:
        return []
    return [
        f"The rows are {sample_time:.4g} apart in time, but the model was fitted to rows "
        f"{model.sample_time:.4g} apart, so it runs at the wrong speed. Resample the record."
    ]
