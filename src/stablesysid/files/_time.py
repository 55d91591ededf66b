"""Recognises the time column, and reports where time does not advance evenly."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from stablesysid.errors import InputError
from stablesysid.files._choose import choose
from stablesysid.files._formats.memory import SAMPLE_TIME_NAMES
from stablesysid.files._options import Options
from stablesysid.files._parsing.dates import DAY
from stablesysid.files._record import Column, Record, default_name, fold, split_unit
from stablesysid.files._steps import Steps

_SECONDS_IN = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1.0),
        ("ms msec millis milliseconds", 1e-3),
        ("us μs usec micros microseconds", 1e-6),
        ("ns nanoseconds", 1e-9),
        ("min mins minute minutes", 60.0),
        ("h hr hour hours", 3600.0),
        ("d day days", DAY),
    )
    for name in names.split()
}
_TIME_NAME = re.compile(
    r"(?:(?:elapsed|relative|rel|unix|epoch|date) ?)?time(?: ?stamp)?|elapsed|date|zeit|temps"
    r"|tiempo|tempo|tijd|tid|tout|seconds|secs?|millis"
)
# These may be something else (T is often a temperature), so their values must look like time.
_POSSIBLE_NAME = re.compile(r"t|ts|s|ms|minutes?|hours?|days?|years?")
_COUNTER_NAME = re.compile(r"[kn#]|index|samples?|steps?|scan")
_SERIAL_2020 = 43_831  # Spreadsheets count dates in days from 1900.
_ROWS_LISTED = 5


@dataclass(frozen=True)
class TimeAxis:
    """The times of the chosen rows, in seconds if their unit is known."""

    record: Record
    column: Column
    rows: range
    times: np.ndarray
    steps: Steps
    is_counter: bool

    @property
    def sample_time(self) -> float | None:
        return None if self.is_counter else self.steps.usual

    def report(self, fault: str) -> str:
        """Describe the "gaps", "repeats", "reversals" or "early" steps, or return ""."""
        found = getattr(self.steps, fault)
        if not len(found):
            return ""
        places = ", ".join(self.record.place(self.rows[row]) for row in found[:_ROWS_LISTED])
        if len(found) > _ROWS_LISTED:
            places += f" and {len(found) - _ROWS_LISTED:,} more"
        step = self.times[found[0]] - self.times[found[0] - 1]
        sizes = f" (a step of {step:.4g}, where {self.steps.usual or 0:.4g} is usual)"
        what = {
            "gaps": f"has a gap{sizes} before",
            "repeats": "repeats the previous time at",
            "reversals": "goes backwards at",
            "early": f"is unevenly sampled{sizes} at",
        }[fault]
        return f"{self.record.label}: the time column {self.column.name!r} {what} {places}."


def find_time(
    record: Record, rows: range, options: Options, signals: Collection[int] = ()
) -> TimeAxis | None:
    """The time column that the user names, or else the likeliest one that is not a signal."""
    if options.time is not None:
        if fold(str(options.time)) == "none":
            return None
        chosen = choose(record, [options.time])
        if len(chosen) != 1 or record.columns[chosen[0]].kind in ("text", "empty"):
            raise InputError(
                f"{record.label}: --time {options.time} is not one column of numbers or dates. "
                "If it holds dates, give their --date-format."
            )
        return _axis(record, chosen[0], rows)

    length = max((len(record.columns[index].values) for index in signals), default=record.n_rows)
    evident, possible = [], []
    for index, column in enumerate(record.columns):
        known = column.values[np.isfinite(column.values)]
        if index in signals or len(column.values) != length or len(known) < max(2, length / 2):
            continue
        name = _name_and_unit(column)[0]
        if column.kind != "number" or _TIME_NAME.fullmatch(name):
            evident.append(index)
        elif _POSSIBLE_NAME.fullmatch(name) or _may_count(record, index):
            possible.append(index)
    axes = [_axis(record, index, rows) for index in evident + possible]
    for position, axis in enumerate(axes):
        if _is_regular(axis, strictly=position >= len(evident)):
            return axis
    # A column of times that is far from even is still time, unless it is one date throughout.
    return next((axis for axis in axes[: len(evident)] if _varies(axis.times)), None)


def declared_sample_time(record: Record) -> float | None:
    """A sample time that the file states once, as a variable or a column named Ts or dt."""
    stated = [] if record.sample_time is None else [record.sample_time]
    for column in record.columns:
        if fold(column.name) in SAMPLE_TIME_NAMES and np.isfinite(column.values).sum() == 1:
            stated.append(float(np.nanmax(column.values)))
    return next((value for value in stated if 0 < value < np.inf), None)


def _name_and_unit(column: Column) -> tuple[str, str]:
    name, unit = split_unit(fold(column.name).rsplit(".", 1)[-1].strip() or column.name)
    *words, last = re.split(r"[\s_/,]+", name)
    if words and last in _SECONDS_IN:
        return " ".join(word for word in words if word != "in"), last
    unit = unit or fold(column.unit) or (name if name in _SECONDS_IN else "")
    name = " ".join([*words, last])
    # "T (degC)" is not time, however evenly it rises.
    return ("" if name in ("t", "ts", "s") and unit and unit not in _SECONDS_IN else name), unit


def _may_count(record: Record, index: int) -> bool:
    column = record.columns[index]
    is_first = index == 0 and len(record.columns) > 1 and column.name == default_name(1)
    return is_first or bool(_COUNTER_NAME.fullmatch(fold(column.name)))


def _axis(record: Record, index: int, rows: range) -> TimeAxis:
    column = record.columns[index]
    times = column.values
    if column.kind == "number":
        name, unit = _name_and_unit(column)
        if name.startswith("date") and np.nanmin(abs(times - _SERIAL_2020)) < 20_000:
            unit = unit or "days"
        times = times * _SECONDS_IN.get(unit, 1.0)
    elif column.kind == "clock":
        times = _past_midnight(times)
    clock = next((other for other in record.columns if other.kind == "clock"), None)
    if column.kind == "date" and clock and len(clock.values) == len(times):
        only_days = np.nanmax(times % DAY, initial=0) == 0
        times = times + clock.values if only_days and np.nanmax(clock.values) < DAY else times
    if len(times) < rows.stop:
        raise InputError(f"{record.label}: {column.name!r} is too short to be the time column.")
    times = times[rows.start : rows.stop]
    steps = Steps.of(times)
    return TimeAxis(
        record, column, rows, times, steps, _may_count(record, index) and steps.usual == 1
    )


def _past_midnight(clock: np.ndarray) -> np.ndarray:
    steps = np.diff(clock, prepend=clock[:1])
    return clock + DAY * np.cumsum((steps < -DAY / 2) & (steps > -DAY))


def _is_regular(axis: TimeAxis, *, strictly: bool) -> bool:
    steps = axis.steps
    if steps.usual is None:
        return False
    if not strictly:
        return 2 * steps.n_faults <= steps.n_steps
    # A step response also rises at every row, but its steps shrink.
    even = np.count_nonzero(abs(np.diff(axis.times) / steps.usual - 1) < 0.15)
    return steps.n_steps >= 3 and int(even) >= 0.75 * steps.n_steps


def _varies(times: np.ndarray) -> bool:
    known = times[np.isfinite(times)]
    return bool(len(known)) and known.min() < known.max()
