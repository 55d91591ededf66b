"""Chooses the row of names, and the row of units, among the rows above the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stablesysid.errors import InputError
from stablesysid.files._options import Options
from stablesysid.files._parsing.cells import column_name, is_comment, is_value

_BASE_UNIT = (
    r"(?:[kMmµμun]?(?:s|V|A|W|Hz|Pa|N|Nm|m|g|l|L|bar|J|Wh|Ω|[oO]hm|mol|rad)|°[CF]?|deg ?[CF]?|C|K"
    r"|cm|h|hr|min|psi|rpm|ppm|dB|%|1|(?i:sec|second|minute|hour|volt|amp|ampere|watt|metre|meter"
    r"|degree|count|percent|celsius|kelvin|litre|liter)s?)\^?-?[23²³]?"
)
_UNIT = re.compile(rf"\(.*\)|\[.*\]|-+|{_BASE_UNIT}(?:[/*· ]{_BASE_UNIT})*")
_COMMENT_MARK = re.compile(r"^\s*(?:#+|%+|//)\s*")
_HEADER_ROWS = 4


class Row(NamedTuple):
    """One row of a table, with its line number and, in text files, the line itself."""

    line: int
    cells: list[str]
    text: str = ""

    @property
    def excerpt(self) -> str:
        return (self.text.strip() or ",".join(self.cells))[:60]


@dataclass(frozen=True)
class Header:
    """Column names, their units, and other rows above the data that could be the names."""

    names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    alternatives: tuple[tuple[str, ...], ...] = ()
    unexplained: tuple[str, ...] = ()  # Rows below the names that are not units either.

    @classmethod
    def from_cells(cls, cells: list[str]) -> "Header":
        return cls(_trimmed(cells))


def header_from(
    above: list[Row], kinds: list[str], label: str, options: Options, *, spaced: bool
) -> Header:
    """The header among the rows above the data; it has no names if they are all titles."""
    valued = [index for index, kind in enumerate(kinds) if kind in ("number", "time")]
    plain = [row for row in above if not is_comment(row.cells[0])][-_HEADER_ROWS:]
    candidates = [_cells(row, kinds, spaced) for row in plain]
    full = [index for index, cells in enumerate(candidates) if _names_all(cells, valued)]
    if not full:
        comments = [row for row in above if is_comment(row.cells[0])][-_HEADER_ROWS:]
        candidates = [_cells(_uncommented(row, spaced), kinds, spaced) for row in comments]
        full = [
            index
            for index, cells in enumerate(candidates)
            if _names_all(cells, valued) and not any(cell.endswith(":") for cell in cells)
        ]
    if not full:
        if plain and not spaced and options.header is None:
            _refuse_too_few_names(plain[-1], valued, label)
        return Header()

    # Titles and group names stand above the names; units stand below them.
    named = [index for index in full if not is_units(candidates[index])] or full[:1]
    distinct = [index for index in named if len(set(candidates[index])) > 1]
    chosen = (distinct or named)[-1]
    unexplained = tuple(",".join(candidates[index]) for index in named if index > chosen)
    below = [cells for cells in candidates[chosen + 1 :] if is_units(cells)]
    units = tuple(unit.strip("()[]-") for unit in below[0]) if below else ()
    others = tuple(candidates[index] for index in full if index != chosen)
    names = candidates[chosen]
    names += ("",) * (len(kinds) - len(names)) * (kinds[-1] == "text")
    return Header(names, units, others, unexplained)


def _trimmed(cells: list[str]) -> tuple[str, ...]:
    names = [column_name(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def _uncommented(row: Row, spaced: bool) -> Row:
    first = _COMMENT_MARK.sub("", row.cells[0])
    cells = row.cells[1:] if spaced and not first else [first, *row.cells[1:]]
    return Row(row.line, cells, _COMMENT_MARK.sub("", row.text))


def _cells(row: Row, kinds: list[str], spaced: bool) -> tuple[str, ...]:
    """A row's names. Between spaces, names may hold spaces too, so they must fit the columns."""
    if not spaced or len(row.cells) == len(kinds):
        return _trimmed(row.cells)
    aligned = re.split(r"\s{2,}|\t", row.text.strip())
    with_units = re.findall(r"\S+(?:\s(?:\([^()]*\)|\[[^\[\]]*\]))?", row.text)
    for cells in (aligned, with_units, row.cells):
        if len(cells) == len(kinds):
            return _trimmed(cells)
    if kinds[-1] == "text" and len(row.cells) < len(kinds):
        return _trimmed(row.cells)  # Remarks of several words fill the last column.
    for index in range(len(kinds) - 1):
        # A date and a clock time under one name.
        if kinds[index] == kinds[index + 1] == "time" and len(with_units) == len(kinds) - 1:
            name = with_units[index]
            return _trimmed([*with_units[: index + 1], f"{name} clock", *with_units[index + 1 :]])
    return ()


def _names_all(cells: tuple[str, ...], valued: list[int]) -> bool:
    """Whether a row reaches the last value column and names most of them."""
    if len(cells) <= valued[-1]:
        return False
    return 2 * sum(bool(cells[index]) for index in valued) >= len(valued)


def is_units(cells: Sequence[str]) -> bool:
    """Whether most of a row's cells look like units."""
    given = [cell.strip() for cell in cells if cell.strip()]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in given) > len(given)


def _refuse_too_few_names(row: Row, valued: list[int], label: str) -> None:
    """Two names over "1,5,2,5" usually mean decimal commas between comma separators."""
    names = _trimmed(row.cells)
    if len(names) > 1 and all(names) and not any(map(is_value, row.cells)):
        raise InputError(
            f"{label}: line {row.line} has {len(names)} names and the rows below it have "
            f"{valued[-1] + 1} values. Name every column; or, if commas both separate values and "
            f"mark decimals, export with semicolons; or give --skip {row.line} if it is a title."
        )
