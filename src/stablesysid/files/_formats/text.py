"""Delimited and whitespace tables, in any common encoding."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from stablesysid.errors import InputError
from stablesysid.files import _limits
from stablesysid.files._formats.delimiter import (
    ONE_COLUMN,
    SPACES,
    find_delimiter,
    split_at_spaces,
)
from stablesysid.files._options import Options
from stablesysid.files._parsing.cells import is_value
from stablesysid.files._parsing.grid import RawRow, read_grid
from stablesysid.files._record import Record

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DESCRIPTIONS = {
    ",": "comma-separated text",
    ";": "semicolon-separated text",
    "\t": "tab-separated text",
    SPACES: "whitespace-separated text",
    ONE_COLUMN: "one column of text",
}
_HEAD_LINES = 2_000
_LINES_OUTSIDE_DATA = 2_000


def read_text(path: Path, options: Options) -> Record:
    """Read a text table."""
    label = str(path)
    encoding, n_lines = _scan(path, options.encoding)
    with path.open(encoding=encoding) as file:
        n_skipped = sum(1 for _ in islice(file, options.skip or 0))
        head = _head(file)
        delimiter, warning = options.delimiter, ""
        if head and (declared := re.fullmatch(r'"?sep=(.)"?\W*', head[0], re.IGNORECASE)):
            delimiter, head[0] = delimiter or declared[1], "\n"
        if delimiter is None:
            delimiter, warning = find_delimiter(head, label, options.decimal)
        lines = chain(head, file)
        if delimiter == SPACES:
            numbered = enumerate(lines, start=n_skipped + 1)
            rows: Iterator[RawRow] = ((n, split_at_spaces(line), line) for n, line in numbered)
        else:
            rows = _delimited_rows(lines, delimiter, n_skipped, label)
        record = read_grid(rows, label, options, delimiter=delimiter, expected_rows=n_lines)
    separated = _DESCRIPTIONS.get(delimiter, f"text separated by {delimiter!r}")
    record.description = f"{separated} in {encoding.removesuffix('-sig')}"
    record.warnings += [warning] * bool(warning)
    return record


def _head(file: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in file:
        head.append(line)
        size += len(line)
        if len(head) >= _HEAD_LINES or size > 4 * _limits.MAX_LINE_BYTES:
            break
    return head


def _delimited_rows(
    lines: Iterable[str], delimiter: str, n_skipped: int, label: str
) -> Iterator[RawRow]:
    if delimiter == ONE_COLUMN:
        lines = (line.lstrip(" \t") for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    last = 0
    try:
        for cells in reader:
            if reader.line_num > last + 1 and _swallows_rows(cells, delimiter):
                raise csv.Error
            if delimiter == ONE_COLUMN and cells == [""]:
                cells = ["NaN"]  # Writers quote a lone empty cell to tell it from a blank line.
            yield n_skipped + last + 1, cells, ""
            last = reader.line_num
    except csv.Error:
        raise InputError(
            f"{label}: line {n_skipped + last + 1} has a quotation mark that is not closed, or an "
            "enormous field. Remove it, or give --skip if it is above the header."
        ) from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a quoted cell of several lines is really data rows after a stray quote."""
    for line in (line for cell in cells for line in cell.split("\n")[1:]):
        fields = line.split(delimiter)
        if len(fields) >= len(cells) and any(map(is_value, fields)):
            return True
    return False


def _scan(path: Path, given: str | None) -> tuple[str, int]:
    """Find an encoding for the whole file and count its lines, in constant memory."""
    with path.open("rb") as file:
        start = file.read(4096)
    for encoding in [given] if given else _likely_encodings(start, path):
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
        try:
            return encoding, _count_lines(path, encoding)
        except UnicodeError:
            continue
    raise InputError(
        f"{path} is not valid {encoding} text. It may be damaged; if not, give its --encoding."
    )


def _likely_encodings(start: bytes, path: Path) -> list[str]:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return [encoding]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > 0.3 * len(start) and min(even, odd) < 0.01 * len(start):
        return ["utf-16-be" if even > odd else "utf-16-le"]
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", start)) > 0.02 * len(start):
        raise InputError(
            f"{path} is a binary file of a kind that cannot be read. Export it as CSV, xlsx, "
            "MATLAB .mat, NumPy or Parquet."
        )
    return ["utf-8", "cp1252", "latin-1"]


def _count_lines(path: Path, encoding: str) -> int:
    n_lines = open_line = 0
    with path.open(encoding=encoding) as file:
        while block := file.read(_limits.MAX_LINE_BYTES):
            n_lines += block.count("\n")
            _limits.check_shape(str(path), n_lines - _LINES_OUTSIDE_DATA)
            first_end = block.find("\n")
            if open_line + (len(block) if first_end < 0 else first_end) >= _limits.MAX_LINE_BYTES:
                raise InputError(
                    f"{path} has a line of over {_limits.MAX_LINE_BYTES:,} characters. "
                    "Save it with one row for each sample."
                )
            open_line = len(block) - block.rfind("\n") - 1 + open_line * (first_end < 0)
    return max(n_lines - _LINES_OUTSIDE_DATA, 0)
