"""What every format is read into: named columns of floats, and where each row came from."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

Kind = Literal["number", "date", "clock", "text", "empty"]


@dataclass
class Column:
    """One column. Dates and clock times are held as seconds after `origin`."""

    name: str
    values: np.ndarray  # NaN where a cell is missing or unreadable.
    kind: Kind = "number"
    unit: str = ""
    aliases: tuple[str, ...] = ()  # Other header rows, which also select it.
    group: str = ""  # The matrix that it is a column of.
    origin: np.datetime64 | None = None
    unreadable: dict[int, str] = field(default_factory=dict)  # The first few such cells.
    has_text: np.ndarray | None = None  # In a text column, the cells that are not empty.
    problem: str = ""  # Why it cannot be used. It only matters if the column is chosen.


@dataclass
class Record:
    """A table as read, before any column is chosen."""

    label: str
    columns: list[Column]
    description: str = ""
    lines: np.ndarray | None = None  # The line of the file that each row starts on.
    line_word: str = "line"
    blank_rows: np.ndarray | None = None  # Rows that have separators and nothing else.
    field_counts: np.ndarray | None = None
    misaligned: np.ndarray | None = None  # Rows whose cells cannot be matched to columns.
    sample_time: float | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        counts = Counter(column.name for column in self.columns)
        for number, column in enumerate(self.columns, start=1):
            if not column.name:
                column.name = default_name(number)
            elif counts[column.name] > 1:
                column.aliases += (column.name,)
                column.name = f"{column.name} ({default_name(number)})"

    @property
    def n_rows(self) -> int:
        """The length of the longest column. MATLAB and NumPy variables may differ in length."""
        return max(len(column.values) for column in self.columns)

    def place(self, row: int) -> str:
        """Name a zero-based row as a person would look for it."""
        line = "" if self.lines is None else f" ({self.line_word} {self.lines[row]})"
        return f"row {row + 1}{line}"

    def describe_cell(self, column: Column, row: int) -> str:
        """Say why a cell holds no number."""
        if self.misaligned is not None and self.field_counts is not None and self.misaligned[row]:
            return (
                f"{self.place(row)} has {self.field_counts[row]} fields for "
                f"{len(self.columns)} columns, so its values cannot be matched to them"
            )
        where = f"{self.place(row)}, column {column.name!r}"
        if row in column.unreadable:
            text = column.unreadable[row]
            expected = "a number" if column.kind == "number" else "a time like the others"
            marks = column.kind == "number" and re.fullmatch(r"[-+]?\d+([.,' ]\d+)+", text)
            hint = " in this column's style (see --decimal and --thousands)" if marks else ""
            return f"{where} holds {text!r}, which is not {expected}{hint}"
        return f"{where} has a missing value"

    def without_blank_rows(self) -> tuple["Record", np.ndarray]:
        """Drop blank rows, and give the rows that directly followed one."""
        if self.blank_rows is None or not self.blank_rows.any():
            return self, np.empty(0, dtype=int)
        keep = ~self.blank_rows
        position = np.cumsum(keep) - 1
        columns = [
            replace(
                column,
                values=column.values[keep],
                has_text=None if column.has_text is None else column.has_text[keep],
                unreadable={int(position[row]): text for row, text in column.unreadable.items()},
            )
            for column in self.columns
        ]
        per_row = {
            name: None if (array := getattr(self, name)) is None else array[keep]
            for name in ("lines", "field_counts", "misaligned")
        }
        after_blank = position[1:][keep[1:] & ~keep[:-1]]
        return replace(self, columns=columns, blank_rows=None, **per_row), after_blank  # type: ignore[arg-type]


def default_name(number: int) -> str:
    """The name of a column that has none."""
    return f"column {number}"


def fold(name: str) -> str:
    """A name without the differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def split_unit(name: str) -> tuple[str, str]:
    """Part "Flow (l/s)" or "Flow [l/s]" into the name and the unit."""
    match = re.fullmatch(r"(.*\S)\s*[(\[]([^()\[\]]*)[)\]]", name)
    return (match[1], match[2]) if match else (name, "")
