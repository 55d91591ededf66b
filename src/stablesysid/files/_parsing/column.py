"""Builds one column from chunks of text cells."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from stablesysid.files._options import Options
from stablesysid.files._parsing import dates, numbers
from stablesysid.files._parsing.cells import CLOCK, classify, clean
from stablesysid.files._record import Column, Kind

_SAMPLE = 100
_UNREADABLE_KEPT = 100


class ColumnBuilder:
    """Takes a column's kind and style from the first cells that show them."""

    def __init__(self, options: Options, *, file_decimal: str = "", delimiter: str = "") -> None:
        self._options = options
        self._file_decimal = file_decimal
        self._delimiter = delimiter
        self._kind: Kind = "empty"
        self._style = numbers.given_style(options.decimal, options.thousands)
        self._dates = dates.DateParser(options.date_format)
        self._chunks: list[np.ndarray] = []
        self._has_text: list[np.ndarray] = []
        self._n_rows = 0
        self._unreadable: dict[int, str] = {}
        self._problem = ""

    def add(self, cells: Sequence[str]) -> None:
        """Parse the next rows."""
        if self._kind in ("empty", "text"):
            self._kind = self._kind_of(cells)
            if self._kind == "date" and self._n_rows:
                self._dates.add([""] * self._n_rows)
        if self._kind == "date":
            values = np.where(self._dates.add([clean(cell) for cell in cells]), np.nan, 0.0)
        elif self._kind == "clock":
            values = np.array([dates.clock_seconds(clean(cell)) for cell in cells])
        elif self._kind == "number":
            values = self._style_for(cells).parse_all(cells)
        else:
            values = np.full(len(cells), np.nan)
            self._has_text.append(np.array([bool(cell.strip()) for cell in cells]))
        unread = ~np.isfinite(values)
        values[unread] = np.nan
        if len(self._unreadable) < _UNREADABLE_KEPT:
            texts = ((row, cells[row].strip()) for row in np.flatnonzero(unread).tolist())
            for row, text in islice((pair for pair in texts if pair[1]), _UNREADABLE_KEPT):
                self._unreadable[self._n_rows + row] = text[:40]
        self._chunks.append(values)
        self._n_rows += len(cells)

    def finish(self, name: str) -> Column:
        """The whole column."""
        origin = None
        if self._kind == "date":
            stamps, self._problem = self._dates.finish()
            values, origin = dates.to_seconds(stamps)
        else:
            values = np.concatenate([np.empty(0), *self._chunks])
        self._chunks.clear()
        return Column(
            name,
            values,
            self._kind,
            origin=origin,
            unreadable=self._unreadable,
            has_text=np.concatenate(self._has_text) if self._kind == "text" else None,
            problem=self._problem,
        )

    def _kind_of(self, cells: Sequence[str]) -> Kind:
        distinct = (cell for cell in dict.fromkeys(cells) if cell.strip())
        sample = [clean(cell) for cell in islice(distinct, _SAMPLE)]
        date_format = self._options.date_format
        if date_format and sample and dates.matches_format(sample[0], date_format):
            return "date"
        kinds = Counter(map(classify, sample))
        if kinds["time"] > kinds["number"]:
            clocks = sum(bool(CLOCK.fullmatch(cell)) for cell in sample)
            return "clock" if 2 * clocks > kinds["time"] else "date"
        if kinds["number"]:
            return "number"
        return "text" if kinds["text"] else self._kind

    def _style_for(self, cells: Sequence[str]) -> numbers.NumberStyle:
        style = self._style
        if style is None and any(mark in "".join(cells) for mark in ".,'’\u00a0\u202f"):
            marks = numbers.Marks.of(cells[:_SAMPLE])
            if not marks.decimal:
                marks = numbers.Marks.of(cells)
            try:
                style = numbers.choose_style(
                    marks, file_decimal=self._file_decimal, delimiter=self._delimiter
                )
            except numbers.AmbiguousNumbers as ambiguity:
                example = str(ambiguity)
                mark = example[-4]
                self._problem = (
                    f"has values such as {example!r}, whose {mark!r} may mark decimals or "
                    f"thousands. Give --decimal '{mark}' or --thousands '{mark}'."
                )
                style = numbers.NumberStyle(mark)
            self._style = style
        if style is None:
            return numbers.NumberStyle(thousands=self._options.thousands or "")
        thousands = self._options.thousands or style.thousands or self._late_grouping(cells, style)
        if thousands != style.thousands:
            self._style = style = numbers.NumberStyle(style.decimal, thousands)
        return style

    @staticmethod
    def _late_grouping(cells: Sequence[str], style: numbers.NumberStyle) -> str:
        """A thousands mark shows only once the values pass 999, which may be far down."""
        joined = "".join(cells)
        suspects = {",", ".", "'", "’", "\u00a0", "\u202f"} - {style.decimal}
        if style.decimal == ",":
            suspects.add(" ")
        if not any(mark in joined for mark in suspects):
            return ""
        marks = numbers.Marks.of(cell for cell in cells if not suspects.isdisjoint(cell.strip()))
        return marks.thousands if marks.decimal in ("", style.decimal) else ""
