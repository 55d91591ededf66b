"""Decimal and thousands marks: find a column's convention, then hold every cell to it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stablesysid.files._parsing.cells import BOOLEANS, NUMBER, clean

# 1,234 may be a little over one or a little over a thousand. 0,123 and 1,23 may not.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_OTHER_MARK = {".": ",", ",": "."}
_EXPONENT = str.maketrans("dD", "ee")


@dataclass(frozen=True)
class NumberStyle:
    """A decimal mark and, if the column shows one, a thousands mark."""

    decimal: str = "."
    thousands: str = ""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        point = re.escape(self.decimal)
        grouped = rf"|\d{{1,3}}(?:{re.escape(self.thousands)}\d{{3}})+" if self.thousands else ""
        return re.compile(
            rf"[-+]?(?:(?:\d+{grouped})(?:{point}\d*)?|{point}\d+)(?:[eEdD][-+]?\d+)?"
        )

    def parse(self, cell: str) -> float:
        """One cell's value, or NaN if it is not a number in this style."""
        cell = clean(cell)
        if not self._pattern.fullmatch(cell):
            return BOOLEANS.get(cell.lower(), np.nan)
        if self.thousands:
            cell = cell.replace(self.thousands, "")
        return float(cell.replace(self.decimal, ".").translate(_EXPONENT))

    def parse_all(self, cells: Sequence[str]) -> np.ndarray:
        """Many cells' values. Clean columns take a fast path with the same result."""
        joined = "".join(cells)
        if "_" not in joined and _OTHER_MARK[self.decimal] not in joined:
            plain = cells if self.decimal == "." else [cell.replace(",", ".") for cell in cells]
            try:
                return np.fromiter(map(float, plain), float, len(cells))
            except ValueError:
                pass
        known = {cell: self.parse(cell) for cell in set(cells)}
        return np.fromiter(map(known.__getitem__, cells), float, len(cells))


@dataclass(frozen=True)
class Marks:
    """What some cells show about their convention."""

    decimal: str  # Proved by at least one cell, or "".
    thousands: str
    doubtful: tuple[str, ...]  # Cells like 1,234.
    has_whole_numbers: bool

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Marks":
        decimals: Counter[str] = Counter()
        groupings: Counter[str] = Counter()
        doubtful, has_whole_numbers = [], False
        for written in cells:
            if not NUMBER.fullmatch(cell := clean(written)):
                continue
            marks = re.findall(r"[.,' ]", cell)
            if not marks:
                has_whole_numbers = True
            elif _EITHER_WAY.fullmatch(cell):
                doubtful.append(cell)
            elif len(marks) == 1 and marks[0] in ".,":
                decimals[marks[0]] += 1
            elif marks[0] != marks[-1]:
                groupings[marks[0]] += 1
                decimals[marks[-1]] += marks[-1] in ".,"
            elif " " not in written.strip():  # With a plain space, "100 200" may be two values.
                groupings[marks[0]] += 1
                if marks[0] in ".,":
                    decimals[_OTHER_MARK[marks[0]]] += 1
        decimal = max(+decimals, key=decimals.__getitem__, default="")
        groupings.pop(decimal, None)
        thousands = max(groupings, key=groupings.__getitem__, default="")
        return cls(decimal, thousands, tuple(doubtful), has_whole_numbers)


class AmbiguousNumbers(Exception):
    """The cells read equally well in two conventions. The argument is one of them."""


def choose_style(marks: Marks, *, file_decimal: str, delimiter: str) -> NumberStyle | None:
    """A column's style from its own cells, or else from the file's; None if it shows no mark."""
    if marks.decimal or marks.thousands:
        return NumberStyle(marks.decimal or file_decimal or ".", marks.thousands)
    if not marks.doubtful:
        return None
    example = marks.doubtful[0]
    mark = example[-4]
    # Semicolons are used where the comma is the decimal mark.
    expected = file_decimal or ("," if delimiter == ";" else ".")
    # A writer that drops the zeros of 987.000 would drop that of 1.230 too.
    is_grouped = marks.has_whole_numbers and any(cell[-1] == "0" for cell in marks.doubtful)
    if mark != expected or (is_grouped and not file_decimal):
        raise AmbiguousNumbers(example)
    return NumberStyle(mark)


def given_style(decimal: str | None, thousands: str | None) -> NumberStyle | None:
    """The style that the user's options fix, if they fix the decimal mark."""
    decimal = decimal or _OTHER_MARK.get(thousands or "")
    return NumberStyle(decimal, thousands or "") if decimal else None
