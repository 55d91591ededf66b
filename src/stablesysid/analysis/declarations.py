"""What the user declares about a record, and whether the record visibly says otherwise."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import fft, special

from stablesysid._arrays import Array
from stablesysid.errors import InputError
from stablesysid.trajectory import Trajectory

Box = dict[str, tuple[float, float]]

_FALSE_ALARM = 1e-3
_VISIBLE = 0.05
# An undeclared range is the prefix's, widened on each side by this share of its width.
_MARGIN = 0.5


def columns(run: Trajectory) -> dict[str, Array]:
    """Return each input and output by name."""
    return dict(
        zip(run.input_names + run.output_names, [*run.inputs.T, *run.outputs.T], strict=True)
    )


def checked_ranges(
    ranges: Mapping[Any, Any], run: Trajectory, name_of: Callable[[Any], str]
) -> Box:
    """Return the declared ranges by column name, and refuse a record that leaves one."""
    values, box = columns(run), {}
    for column, ends in ranges.items():
        name = column if column in values else name_of(column)
        if name not in values:
            raise InputError(
                f"A range is declared for {name!r}, which is neither an input nor an output. "
                f"Choose from {list(values)}."
            )
        if name in box:
            raise InputError(f"Two ranges are declared for {name!r}. Keep one.")
        low, high = box[name] = _interval(name, ends)
        outside = np.flatnonzero((values[name] < low) | (values[name] > high))
        if outside.size:
            raise InputError(
                f"Column {name!r} leaves its declared range {low:g} to {high:g} in "
                f"{outside.size:,} of {run.n_steps:,} rows. The first is "
                f"{float(values[name][outside[0]])}, in row {outside[0] + 1:,} of those read. "
                "Correct the data, or declare a range that holds."
            )
    return box


def _interval(name: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, () if isinstance(ends, str) else ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"The range of {name!r} must be two finite numbers, low first, not {ends}."
        )
    return low, high


def saturation_box(prefix: Trajectory, declared: Box, *, one_step: bool) -> Box:
    """Return a range for each column that the predictor reads, without looking past the prefix."""
    box = {}
    for name, values in columns(prefix).items():
        if one_step or name in prefix.input_names:
            margin = _MARGIN * np.ptp(values)
            box[name] = declared.get(
                name, (float(values.min() - margin), float(values.max() + margin))
            )
    return box


def memory_warnings(run: Trajectory, errors: Array, memory: int, echo: int) -> list[str]:
    """Warn of correlation beyond the memory, which the predictor prolongs by `echo` steps."""
    signals = [
        (f"the residuals of {name!r}", error, memory + echo)
        for name, error in zip(run.output_names, errors.T, strict=True)
    ]
    signals.append(("the sizes of the residuals", np.abs(errors).sum(axis=1), memory + echo))
    signals += [(f"the values of {name!r}", x, memory) for name, x in columns(run).items()]
    for what, signal, reach in signals:
        if found := _excess(signal, reach, 0.0, len(signals)):
            return [
                f"The data contradict the declared memory of {memory:,} steps: {what} have a "
                f"correlation of {found[1]:.2f} at a lag of {found[0]:,} steps. If the memory is "
                "longer, or the record drifts or repeats itself, the certificate is void. Declare "
                "a longer memory, or none."
            ]
    return []


def dependence_warnings(run: Trajectory, dependence: float) -> list[str]:
    """Warn of a covariance above σ·θ̄/k at lag k, which the declared dependence rules out."""
    values = columns(run)
    for name, signal in values.items():
        if found := _excess(signal, 0, dependence, len(values)):
            return [
                f"The data contradict the declared dependence of {dependence:g}: the values of "
                f"{name!r} have a correlation of {found[1]:.2f} at a lag of {found[0]:,} steps, "
                "more than it allows. If so, the certificate is void. Declare a larger dependence, "
                "or none."
            ]
    return []


def _excess(signal: Array, reach: int, dependence: float, n_tests: int) -> tuple[int, float] | None:
    """Return the lag beyond `reach` whose correlation most clearly exceeds what is allowed."""
    n, lags = len(signal), np.arange(1, len(signal) // 2)
    # Trimming keeps two outliers from passing for a correlation. It cannot add dependence.
    trimmed = np.clip(signal, *np.quantile(signal, [0.01, 0.99]))
    if len(lags) <= reach or np.ptp(trimmed) == 0:
        return None
    scaled = (trimmed - trimmed.mean()) / trimmed.std()
    size = fft.next_fast_len(2 * n, real=True)
    correlation = fft.irfft(np.abs(fft.rfft(scaled, size)) ** 2, size)[lags] / n
    # Bartlett's standard error at each lag, if no correlation were left from that lag on.
    error = np.sqrt((1 + 2 * (np.cumsum(correlation**2) - correlation**2)) / n)
    noise = -special.ndtri(_FALSE_ALARM / (2 * n_tests * (len(lags) - reach))) * error
    excess = np.abs(correlation) - dependence / (lags * trimmed.std()) - np.maximum(noise, _VISIBLE)
    worst = reach + int(np.argmax(excess[reach:]))
    return (int(lags[worst]), float(correlation[worst])) if excess[worst] > 0 else None
