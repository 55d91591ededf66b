"""The chosen rows and columns of one record, checked and divided into runs."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from stablesysid.errors import InputError, StablesysidWarning
from stablesysid.files._options import Options
from stablesysid.files._record import Record
from stablesysid.files._time import declared_sample_time, find_time

SPLIT_REMEDY = "Correct it, choose other --rows, or give --missing split to start a new run there."


def warn(messages: Iterable[str]) -> None:
    """Raise each message that is not empty as a warning."""
    for message in filter(None, messages):
        warnings.warn(message, StablesysidWarning, stacklevel=3)


class Selection:
    """Rows are counted from the start of the chosen range."""

    def __init__(self, record: Record, signals: Sequence[int], options: Options) -> None:
        self.record, self.options = record, options
        _check_signals(record, signals)
        length = len(record.columns[signals[0]].values) if signals else record.n_rows
        self.rows = options.row_range(length, record.label)
        self.axis = find_time(record, self.rows, options, signals)
        if self.axis and self.axis.column.problem:
            column = self.axis.column
            raise InputError(f"{record.label}: column {column.name!r} {column.problem}")
        self.sample_time = (self.axis and self.axis.sample_time) or declared_sample_time(record)

    def part(self, per_row: np.ndarray) -> np.ndarray:
        """The chosen rows of an array that covers the whole record."""
        return per_row[self.rows.start : self.rows.stop]

    def values(self, columns: Sequence[int | None]) -> np.ndarray:
        """A (T, k) array with NaN for missing cells, and throughout a column that is None."""
        values = np.full((len(self.rows), len(columns)), np.nan)
        for position, index in enumerate(columns):
            if index is not None:
                values[:, position] = self.part(self.record.columns[index].values)
        return values

    def misaligned(self) -> np.ndarray:
        """Which rows have cells that cannot be matched to columns."""
        if self.record.misaligned is None:
            return np.zeros(len(self.rows), dtype=bool)
        return self.part(self.record.misaligned).copy()

    def refuse_missing(self, missing: np.ndarray, columns: Sequence[int], remedy: str) -> None:
        """Raise an error for the first true cell of `missing`, which is (T, len(columns))."""
        bad_rows = np.flatnonzero(missing.any(axis=1))
        if len(bad_rows):
            column = self.record.columns[columns[int(missing[bad_rows[0]].argmax())]]
            cause = self.record.describe_cell(column, self.rows[bad_rows[0]])
            count = f" ({len(bad_rows):,} rows have such a fault)" if len(bad_rows) > 1 else ""
            raise InputError(f"{self.record.label}: {cause}{count}. {remedy}")

    def untimed_rows(self) -> np.ndarray:
        """Which rows lack a time. They are refused unless the user asked to split."""
        if self.axis is None:
            return np.zeros(len(self.rows), dtype=bool)
        untimed = np.isnan(self.axis.times)
        if self.options.missing == "refuse":
            index = [column is self.axis.column for column in self.record.columns].index(True)
            remedy = f"{SPLIT_REMEDY} Or give --time none to ignore the times."
            self.refuse_missing(untimed[:, None], [index], remedy)
        return untimed

    def time_breaks(self) -> list[int]:
        """The rows at which time starts a new run."""
        if self.axis is None:
            return []
        axis, breaks, messages = self.axis, [], []
        for fault in ("reversals", "repeats"):
            if not (report := axis.report(fault)):
                continue
            if self.options.missing == "refuse":
                raise InputError(
                    f"{report} Put the rows in order with one for each time, or give --missing "
                    "split to start a new run there, or --time none to ignore the times."
                )
            breaks += getattr(axis.steps, fault).tolist()
            messages.append(f"{report} A new run starts there.")
        if self.options.gaps == "split" and (report := axis.report("gaps")):
            breaks += axis.steps.gaps.tolist()
            messages.append(f"{report} A new run starts there; --gaps ignore joins them.")
        if report := axis.report("early"):
            messages.append(f"{report} Models assume even steps, so consider resampling.")
        warn(messages)
        return breaks

    def runs(self, breaks: Iterable[int]) -> list[slice]:
        """Consecutive slices that cover every chosen row."""
        edges = sorted({0, *breaks, len(self.rows)})
        return [slice(start, stop) for start, stop in pairwise(edges)]


def _check_signals(record: Record, signals: Sequence[int]) -> None:
    first = record.columns[signals[0]] if signals else None
    for position, index in enumerate(signals):
        column = record.columns[index]
        problem = column.problem
        if index in signals[:position]:
            problem = "is chosen twice. Give each column one role."
        elif column.kind == "date":
            problem = "holds dates, not a signal. Leave it out: it serves as the time column."
        elif first and len(column.values) != len(first.values):
            problem = (
                f"has {len(column.values):,} rows and {first.name!r} has {len(first.values):,}. "
                "Choose signals of one length."
            )
        if problem:
            raise InputError(f"{record.label}: column {column.name!r} {problem}")
