"""Reads a stream of rows of text into a record, a chunk at a time."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from stablesysid.files import _limits
from stablesysid.files._options import Options
from stablesysid.files._parsing.cells import classify, is_comment, is_value
from stablesysid.files._parsing.column import ColumnBuilder
from stablesysid.files._parsing.header import Row
from stablesysid.files._parsing.layout import Layout, filled_width, find_layout
from stablesysid.files._parsing.numbers import Marks
from stablesysid.files._record import Column, Record

RawRow = tuple[int, list[str], str]  # As `Row`, but much quicker to make.

_HEAD_ROWS = 2_000
_CHUNK_CELLS = 100_000
_BLOCK_ROWS = 100
_FOOTER_ROWS = 20
_PLAIN_START = frozenset("0123456789-")
_SUMMARY = re.compile(
    r"\W*(?:(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|min(?:imum)?"
    r"|max(?:imum)?|std(?:ev)?|count)\W*",
    re.IGNORECASE,
)


def read_grid(
    rows: Iterator[RawRow], label: str, options: Options, *, delimiter: str, expected_rows: int = 0
) -> Record:
    """Find the layout of `rows` and parse them. `delimiter` is "" for a spreadsheet."""
    head = _take_head(rows, label)
    spaced = delimiter == " "
    layout = find_layout(head, label, options, spaced=spaced)
    width = len(layout.kinds)
    _limits.check_shape(label, expected_rows, width)
    sample = head[layout.start :][: 1 + 2_000 // width]
    file_decimal = Marks.of(cell for row in sample for cell in row.cells).decimal
    builders = [
        ColumnBuilder(options, file_decimal=file_decimal, delimiter=delimiter) for _ in range(width)
    ]

    body = _Body(layout, spaced=spaced)
    for chunk in body.chunks(chain(head[layout.start :], rows)):
        _limits.check_shape(label, len(body.lines), width)
        for index, builder in enumerate(builders):
            builder.add(chunk[index::width])

    counts = np.asarray(body.field_counts)
    misaligned = np.zeros(len(counts), dtype=bool)
    misaligned[body.misaligned] = True
    record = Record(
        label,
        _columns(builders, layout),
        lines=np.asarray(body.lines),
        blank_rows=counts == 0,
        field_counts=counts,
        misaligned=misaligned,
    )
    header = layout.header
    record.notes.append("a header" if header.names else "no header")
    record.notes += ["a row of units"] * bool(header.units)
    record.notes += ["decimal commas"] * ((options.decimal or file_decimal) == ",")
    record.notes.append(f"data from line {head[layout.start].line}")
    for text in header.unexplained:
        record.warnings.append(f"{label}: the row {text!r}, below the header, was left out.")
    if body.footer:
        record.warnings.append(
            f"{label}: line {body.footer.line}, {body.footer.excerpt!r}, and any below it were "
            "taken for a footer and left out."
        )
    return record


def _take_head(rows: Iterator[RawRow], label: str) -> list[Row]:
    head: list[Row] = []
    n_filled = n_cells = 0
    for row in rows:
        n_cells += len(row[1])
        width = filled_width(row[1])
        _limits.check_shape(label, 1, width)
        if width or n_filled:
            head.append(Row(*row))
        n_filled += bool(width)
        if (n_filled and len(head) >= _HEAD_ROWS) or (n_cells > _CHUNK_CELLS and n_filled > 100):
            break
    return head


def _columns(builders: list[ColumnBuilder], layout: Layout) -> list[Column]:
    header = layout.header
    columns = []
    for index, builder in enumerate(builders):
        column = builder.finish("".join(header.names[index : index + 1]))
        column.unit = "".join(header.units[index : index + 1])
        column.aliases = tuple(row[index] for row in header.alternatives if index < len(row))
        columns.append(column)
    while header.names and not columns[0].name and columns[0].kind == "empty":
        del columns[0]  # A margin to the left of the table.
    return columns


class _Body:
    """Makes the data rows rectangular, and remembers where each was and how it fitted."""

    def __init__(self, layout: Layout, *, spaced: bool) -> None:
        self._kinds = layout.kinds
        self._width = len(layout.kinds)
        self._n_value_fields = layout.n_value_fields
        self._spaced = spaced
        self.lines = array("i")
        self.field_counts = array("i")  # Zero for a blank row.
        self.misaligned: list[int] = []
        self.footer: Row | None = None

    def chunks(self, rows: Iterable[RawRow]) -> Iterator[list[str]]:
        """The cells, row after row. Flat lists, unlike lists of rows, spare the collector work."""
        width = self._width
        flat: list[str] = []
        for line, cells, _ in chain.from_iterable(self._blocks(iter(rows))):
            count = len(cells)
            if count != width or cells[0][:1] not in _PLAIN_START:
                if self._is_skipped(cells):
                    continue
                cells, count = self._fit_row(cells, len(self.lines))
            flat += cells
            self.lines.append(line)
            self.field_counts.append(count)
            if len(flat) >= _CHUNK_CELLS:
                yield flat
                flat = []
        if flat:
            yield flat

    def _blocks(self, rows: Iterator[RawRow]) -> Iterator[list[RawRow]]:
        """Stay a block ahead, so that the footer is seen before it is parsed."""
        block = list(islice(rows, _BLOCK_ROWS))
        while len(following := list(islice(rows, _BLOCK_ROWS))) == _BLOCK_ROWS:
            yield block
            block = following
        yield self._without_footer(block + following)

    def _is_skipped(self, cells: list[str]) -> bool:
        if not cells or (len(cells) == 1 and not cells[0].strip(" \t\x1a\0")):
            return self._width > 1  # In a single column, an empty line is an empty cell.
        return is_comment(cells[0]) and not (self._kinds[0] == "text" and self._has_value(cells))

    def _has_value(self, cells: list[str]) -> bool:
        pairs = zip(cells, self._kinds, strict=False)
        return any(is_value(cell) for cell, kind in pairs if kind != "text")

    def _fit_row(self, cells: list[str], row: int) -> tuple[list[str], int]:
        width, needed = self._width, self._n_value_fields
        filled = filled_width(cells)
        if not filled:
            return [""] * width, 0
        if filled > width:
            # Only a last column of text may hold the separator.
            fits = self._kinds[-1] == "text" and not any(map(is_value, cells[needed:width]))
        else:
            fits = not self._spaced or filled >= needed
        if not fits:
            self.misaligned.append(row)
        if not fits and filled > width:
            return [""] * width, filled
        return cells[:width] + [""] * (width - len(cells)), min(len(cells), width)

    def _without_footer(self, chunk: list[RawRow]) -> list[RawRow]:
        """Drop totals and closing remarks, which would otherwise pass for samples."""
        end = len(chunk)
        for index in range(len(chunk) - 1, max(len(chunk) - _FOOTER_ROWS, 0), -1):
            row = Row(*chunk[index])
            texts = [cell for cell in row.cells if classify(cell) == "text"]
            if not filled_width(row.cells) or self._is_skipped(row.cells):
                continue
            if not texts or (self._has_value(row.cells) and not _SUMMARY.fullmatch(texts[0])):
                break
            if any(texts[0] in earlier[1] for earlier in chunk[:index]):
                break  # An ordinary label, such as "max" in a column of modes.
            end, self.footer = index, row
        return chunk[:end]
