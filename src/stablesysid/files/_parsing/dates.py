"""Dates and clock times, including those whose day and month could be swapped."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from stablesysid.errors import InputError
from stablesysid.files._parsing.cells import CLOCK, DATE
from stablesysid.files._steps import Steps

DAY = 86_400.0
_STAMP = "datetime64[us]"
_FIXED_ORDER = ["%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"] + [
    date.replace("%b", month)
    for month in ("%b", "%B")
    for date in ("%d %b %Y", "%d-%b-%Y", "%d %b %y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y")
]
_DAY_FIRST = ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"]
_CLOCKS = [""] + [
    space + clock + zone
    for space in (" ", ", ", "T")
    for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f")
    for zone in ("", "%z", " %z")
]
_CLOCKS += [
    space + clock + half
    for space in (" ", ", ")
    for clock in ("%I:%M", "%I:%M:%S", "%I:%M:%S.%f")
    for half in (" %p", "%p")
]
# Spreadsheets drop a zero clock time or zero fractions, so one column may need several formats.
_FORMATS_IN_A_COLUMN = 4


class DateParser:
    """Parses a column chunk by chunk in both orders, and chooses between them at the end."""

    def __init__(self, date_format: str | None) -> None:
        self._given = date_format
        self._readings: dict[bool, list[np.ndarray]] = {True: [], False: []}
        self._formats: dict[bool, list[str]] = {True: [], False: []}

    def add(self, cells: Sequence[str]) -> np.ndarray:
        """Parse cleaned cells, and return which of them neither order can read."""
        text = np.array(cells, dtype=object)
        fixed = _to_stamps(text, self._given or "ISO8601")
        if self._given is None:
            # ISO 8601 would also take a bare number such as 2024 for a date.
            fixed[
                [not ("-" in cell[1:] or "/" in cell or cell.count(".") > 1) for cell in cells]
            ] = None
        for day_first, chunks in self._readings.items():
            chunks.append(fixed if self._given else self._fill(fixed.copy(), text, day_first))
        return np.isnat(self._readings[True][-1]) & np.isnat(self._readings[False][-1])

    def _fill(self, stamps: np.ndarray, text: np.ndarray, day_first: bool) -> np.ndarray:
        formats = self._formats[day_first]
        for attempt in range(_FORMATS_IN_A_COLUMN):
            unread = np.isnat(stamps) & (text != "")
            if attempt == len(formats):
                example = next(filter(DATE.fullmatch, text[unread]), None)
                if example is None or (found := _format_of(example, day_first)) is None:
                    break
                formats.append(found)
            stamps[unread] = _to_stamps(text[unread], formats[attempt])
        return stamps

    def finish(self) -> tuple[np.ndarray, str]:
        """The time stamps, and a problem if day and month could be either way round."""
        readings = [np.concatenate(chunks) for chunks in self._readings.values()]
        if np.array_equal(readings[0], readings[1], equal_nan=True):
            return readings[0], ""
        seconds = [to_seconds(stamps)[0] for stamps in readings]
        faults = [(np.isnan(times).sum(), Steps.of(times).n_faults) for times in seconds]
        if faults[0] == faults[1] and len(Steps.of(seconds[0]).repeats) > len(seconds[0]) / 2:
            # Many rows a day, with the clock in another column: the days follow each other.
            faults = [(0, np.nanmax(times) - np.nanmin(times)) for times in seconds]
        best = readings[faults.index(min(faults))]
        if faults[0] != faults[1] or np.array_equal(seconds[0], seconds[1], equal_nan=True):
            return best, ""
        choices = " or ".join(f"'{formats[0]}'" for formats in self._formats.values() if formats)
        return best, f"has dates that read day first or month first. Give --date-format {choices}."


def matches_format(cell: str, date_format: str) -> bool:
    """Whether a cell is a date in the user's format."""
    return not np.isnat(_to_stamps(np.array([cell], dtype=object), date_format)[0])


def to_seconds(stamps: np.ndarray) -> tuple[np.ndarray, np.datetime64 | None]:
    """Seconds after the first stamp, which keeps microseconds exact, and that stamp."""
    known = ~np.isnat(stamps)
    if not known.any():
        return np.full(len(stamps), np.nan), None
    origin = stamps[known.argmax()]
    return (stamps - origin) / np.timedelta64(1, "s"), origin


def clock_seconds(cell: str) -> float:
    """The seconds in h:mm, h:mm:ss or mm:ss.f, or NaN."""
    match = CLOCK.fullmatch(cell)
    if match is None:
        return np.nan
    days, first, second, third, fraction, half = match.groups()
    hours, minutes, seconds = int(first), int(second), int(third or 0)
    if third is None and fraction:
        hours, minutes, seconds = 0, hours, minutes
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    part = float("." + fraction[1:]) if fraction else 0.0
    return DAY * int(days or 0) + 3600 * hours + 60 * minutes + seconds + part


def _to_stamps(text: np.ndarray, date_format: str) -> np.ndarray:
    try:
        parsed = pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {date_format!r} is not valid: {error}.") from None
    return parsed.tz_localize(None).to_numpy().astype(_STAMP)


@lru_cache(maxsize=64)
def _format_of(cell: str, day_first: bool) -> str | None:
    dates = ["%Y-%m-%d", *_FIXED_ORDER, *(_DAY_FIRST if day_first else _MONTH_FIRST)]
    words = cell.replace("T", " ").split()
    for date in dates:
        if not _parses(" ".join(words[: date.count(" ") + 1]).rstrip(","), date):
            continue
        for clock in _CLOCKS:
            if _parses(cell, date + clock):
                return date + clock
    return None


def _parses(cell: str, date_format: str) -> bool:
    try:
        datetime.strptime(cell, date_format)
    except ValueError:
        return False
    return True
