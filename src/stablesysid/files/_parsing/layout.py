"""Finds where the data start, and the header above them, from the first rows of a table."""

from collections import Counter
from dataclasses import dataclass

from stablesysid.errors import InputError
from stablesysid.files._options import Options
from stablesysid.files._parsing.cells import classify, is_comment, is_damaged_number, is_value
from stablesysid.files._parsing.header import Header, Row, header_from, is_units

_VALUES = ("number", "time")
_SAMPLE_CELLS = 2_000
_PREAMBLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    """The shape of a table."""

    start: int  # Index of the first data row among the rows given.
    kinds: tuple[str, ...]  # "number", "time", "text" or "blank" for each column.
    header: Header

    @property
    def n_value_fields(self) -> int:
        """How many fields a row needs to reach its last number or time."""
        return max(index + 1 for index, kind in enumerate(self.kinds) if kind in _VALUES)


def filled_width(cells: list[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


class _Profile:
    """What the data rows look like, judged from the end of the sample, far from any titles."""

    def __init__(self, rows: list[Row], label: str) -> None:
        body = _last_value_rows([row for row in rows if not is_comment(row.cells[0])])
        body = body or _last_value_rows([row for row in rows if len(row.cells) > 1])
        counts = [
            Counter(kinds[index] for kinds in body if index < len(kinds))
            for index in range(max(map(len, body), default=0))
        ]
        self.kinds = [
            max(("number", "time", "text"), key=count.__getitem__)
            if count.keys() & {*_VALUES, "text"}
            else "blank"
            for count in counts
        ]
        self.valued = [index for index, kind in enumerate(self.kinds) if kind in _VALUES]
        if not self.valued:
            raise InputError(
                f"{label} has no data rows: no column of numbers was found. Its last line read is "
                f"{rows[-1].excerpt!r}. If it should have some, check --delimiter and --encoding, "
                "and keep units out of the cells."
            )
        # Stray long rows must not make the header look too short.
        usual_width = sorted(map(len, body))[len(body) // 2]
        self.usual_kinds = self.kinds[: max(usual_width, self.valued[0] + 1)]
        self.dense = [i for i in self.valued if 2 * counts[i][self.kinds[i]] > len(body)]

    def tally(self, row: Row) -> Counter[str]:
        """How many of a row's cells in value columns are values, text, missing or blank."""
        return Counter(self._fit(row, index) for index in self.valued)

    def _fit(self, row: Row, index: int) -> str:
        cell = row.cells[index] if index < len(row.cells) else ""
        kind = classify(cell)
        if kind == self.kinds[index]:
            return "value"
        if kind == "number" or (kind == "text" and is_damaged_number(cell)):
            return "damaged"
        return "text" if kind == "time" else kind

    def is_comment(self, row: Row) -> bool:
        """A label such as "#12" in a text column does not make its row a comment."""
        labelled = self.kinds[0] == "text" and self.tally(row)["value"]
        return is_comment(row.cells[0]) and not labelled

    def is_complete(self, row: Row) -> bool:
        tally = self.tally(row)
        return (
            bool(tally["value"])
            and not (tally["text"] or self.is_comment(row))
            and all(self._fit(row, index) == "value" for index in self.dense)
        )

    def is_names(self, row: Row) -> bool:
        tally = self.tally(row)
        return not tally["value"] and tally["text"] >= max(len(self.dense), 1)

    def may_be_data(self, row: Row, spaced: bool) -> bool:
        """Whether a row above the first complete one could be a damaged or partial sample."""
        tally = self.tally(row)
        if tally["text"] and spaced and len(row.cells) != len(self.kinds):
            return False
        if tally["text"] > tally["value"] and is_units(row.cells):
            return False  # A unit may be written 1.
        if tally["value"] or (tally["damaged"] and not tally["text"]):
            return True
        dashes = all(not cell.strip(" -") for cell in row.cells)  # Units, or a rule.
        return bool(tally["missing"]) and not tally["text"] and not dashes


def find_layout(rows: list[Row], label: str, options: Options, *, spaced: bool) -> Layout:
    """Part the first rows into titles, header and data. `spaced` means split at whitespace."""
    filled = [row for row in rows if filled_width(row.cells)]
    if not filled:
        raise InputError(f"{label} has no data rows: it is empty. Export it again.")
    profile = _Profile(filled, label)
    live = [row for row in filled if not profile.is_comment(row)]
    first = 0 if options.header is False else _first_data_row(live, profile, spaced)

    def header_above(position: int) -> Header:
        above = [row for row in filled if position == len(live) or row.line < live[position].line]
        below = live[position].cells if position < len(live) else []
        kinds = profile.usual_kinds
        if spaced and len(below) > len(kinds) and all(map(is_value, below)):
            kinds = kinds + ["blank"] * (len(below) - len(kinds))  # Columns that end early.
        return header_from(above, kinds, label, options, spaced=spaced)

    header = Header() if options.header is False else header_above(first)
    if options.header and not header.names:
        header, first = Header.from_cells(live[0].cells), max(first, 1)
    if first >= len(live):
        raise InputError(f"{label} has a header and no data rows. Export it again.")
    if options.header is None and not header.names:
        if _is_frame_header(live[first:], with_index=True):
            header, first = Header.from_cells(live[first].cells), first + 1
        else:
            _refuse_doubtful_first_row(live[first:], profile, label)

    # One overlong row must not widen the table, and a short one must not narrow it.
    widths = Counter(filled_width(row.cells) for row in live[first:])
    common = [width for width, count in widths.items() if 20 * count > len(live) - first]
    width = len(header.names) or max([filled_width(live[first].cells), *common])
    kinds = profile.kinds[:width] + ["blank"] * (width - len(profile.kinds))
    for index, cell in enumerate(live[first].cells[:width]):
        if kinds[index] == "blank" and is_value(cell):
            kinds[index] = classify(cell)
    if not set(kinds) & set(_VALUES):
        kinds = profile.kinds
    return Layout(rows.index(live[first]), tuple(kinds), header)


def _last_value_rows(rows: list[Row]) -> list[list[str]]:
    found: list[list[str]] = []
    n_cells = 0
    for row in reversed(rows):
        kinds: list[str] = [classify(cell) for cell in row.cells[: filled_width(row.cells)]]
        if any(kind in _VALUES for kind in kinds):
            found.append(kinds)
            n_cells += len(kinds)
        elif len(found) >= 5 and kinds.count("text") >= max(len(found[0]), 2):
            break  # A header: export details above it may outnumber the rows below.
        if n_cells > _SAMPLE_CELLS and len(found) >= 10:
            break
    return found[: max(len(found) // 2 + 1, min(len(found), 3))]


def _first_data_row(rows: list[Row], profile: _Profile, spaced: bool) -> int:
    first = next((i for i, row in enumerate(rows) if profile.is_complete(row)), len(rows))
    if "text" in profile.kinds and not any(map(profile.is_names, rows[:first])):
        # Beside a text column, "Gains,10,20" above the header looks just like a sample. One word
        # among numbers is only a bad cell, so it takes several names to prove a header.
        for index in range(first, min(first + _PREAMBLE_ROWS, len(rows) - 1)):
            names = {cell for i, cell in enumerate(rows[index].cells) if i in profile.dense}
            if len(names) > 1 and profile.is_names(rows[index]):
                first = index + 1
                break
    while first and profile.may_be_data(rows[first - 1], spaced):
        first -= 1
    return first


def _is_frame_header(rows: list[Row], *, with_index: bool) -> bool:
    """Whether the first row is the 0,1,2 that pandas writes above unnamed columns."""
    cells = [cell.strip() for cell in rows[0].cells]
    below = [row.cells for row in rows[1:4]]
    if with_index:
        counted = [row[0].strip() for row in below] == [str(i) for i in range(len(below))]
        return len(cells) > 1 and counted and cells == ["", *map(str, range(len(cells) - 1))]
    fractions = all(any(mark in cell for mark in ".,") for row in below for cell in row)
    return bool(below) and fractions and cells == [str(i) for i in range(max(len(cells), 2))]


def _refuse_doubtful_first_row(rows: list[Row], profile: _Profile, label: str) -> None:
    tally = profile.tally(rows[0])
    has_names = tally["text"] or (tally["damaged"] and not tally["value"])
    if has_names or _is_frame_header(rows, with_index=False):
        raise InputError(
            f"{label}: line {rows[0].line}, {rows[0].excerpt!r}, may be a header or the first row "
            f"of data. Give --skip {rows[0].line - 1} with --header or --no-header, or "
            f"--skip {rows[0].line} if it is a title."
        )
