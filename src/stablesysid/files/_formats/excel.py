"""Excel workbooks (.xlsx). Cells become text, so that one set of rules serves all tables."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from stablesysid.errors import InputError
from stablesysid.files import _limits
from stablesysid.files._options import Options
from stablesysid.files._parsing.cells import as_text, is_value
from stablesysid.files._parsing.grid import RawRow, read_grid
from stablesysid.files._record import Record, fold

_SHEET_ROWS = 2**20
_ROWS_SEARCHED = 2_000


def read_excel(path: Path, options: Options) -> Record:
    """Read the chosen sheet, or the only one that holds a table of numbers."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _limits.check_archive(str(path), archive)
        # Sheets are streamed. Everything else is held in memory, at many times its size.
        held = [m for m in archive.infolist() if "worksheets/" not in m.filename]
        size = sum(m.file_size for m in held if m.filename.endswith((".xml", ".rels")))
        _limits.check_unpacked(f"The text in {path}", size, share=0.1)
        for member in archive.infolist():
            if member.file_size > max(200 * member.compress_size, 20_000_000):
                raise InputError(
                    f"{path} expands over 200 times when unpacked, which is over the limit. "
                    "Copy the table into a new workbook, or save it as CSV."
                )
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles.
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheet = _choose_sheet(book.worksheets, options.sheet, str(path))
        rows = islice(_rows(sheet, str(path)), options.skip or 0, None)
        record = read_grid(rows, str(path), options, delimiter="")
    record.description = f"sheet {sheet.title!r} of an Excel workbook"
    record.line_word = "sheet row"
    return record


def _choose_sheet(sheets: list[Any], wanted: str | int | None, label: str) -> Any:
    if wanted is not None:
        by_name = [sheet for sheet in sheets if fold(sheet.title) == fold(str(wanted))]
        if by_name and isinstance(wanted, str):
            return by_name[0]
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(sheets):
            return sheets[int(wanted) - 1]
        raise InputError(f"{label} has no sheet {wanted!r}. Give --sheet one of {_titles(sheets)}.")
    tables = [sheet for sheet in sheets if len(sheets) > 1 and _has_table(sheet, label)]
    if len(tables) > 1:
        raise InputError(f"{label} has several tables. Give --sheet one of {_titles(tables)}.")
    return (tables or sheets)[0]


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _has_table(sheet: Any, label: str) -> bool:
    rows = islice(_rows(sheet, label), _ROWS_SEARCHED)
    with_values = (cells for _, cells, _ in rows if any(map(is_value, cells)))
    return len(list(islice(with_values, 3))) == 3


def _rows(sheet: Any, label: str) -> Iterator[RawRow]:
    sheet.reset_dimensions()  # Some writers declare a wrong size, which would cut the table.
    n_cells = 0
    for line, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        n_cells += len(row)
        if line > _SHEET_ROWS or n_cells > _limits.MAX_CELLS:
            raise InputError(f"{label} has cells beyond the limit of a sheet. Save it as CSV.")
        yield line, [as_text(value) for value in row] if row else [], ""
