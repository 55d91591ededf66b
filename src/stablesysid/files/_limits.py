"""How much the reader accepts. Sizes are checked before anything of that size is loaded."""

import zipfile

from stablesysid.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
MAX_FILE_BYTES = 8 * 10**9
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_LINE_BYTES = 2**20

_REMEDY = "Export only the rows and columns that you need, or divide the record into several files."


def check_shape(label: str, n_rows: int, n_columns: int = 1) -> None:
    """Refuse a table with too many rows, columns or cells."""
    for what, count, limit in (
        ("rows", n_rows, MAX_ROWS),
        ("columns", n_columns, MAX_COLUMNS),
        ("cells", n_rows * n_columns, MAX_CELLS),
    ):
        if count > limit:
            raise InputError(f"{label} is over the limit of {limit:,} {what}. {_REMEDY}")


def check_file_size(label: str, n_bytes: int) -> None:
    """Refuse a file that is too large to scan."""
    if n_bytes > MAX_FILE_BYTES:
        raise InputError(f"{label} is over the limit of {MAX_FILE_BYTES / 1e9:g} GB. {_REMEDY}")


def check_unpacked(label: str, n_bytes: int, *, share: float = 1.0) -> None:
    """Refuse compressed content that expands too far; `share` scales the limit down."""
    limit = share * MAX_UNPACKED_BYTES
    if n_bytes > limit:
        raise InputError(
            f"{label} unpacks to {n_bytes / 1e9:.3g} GB, over the limit of {limit / 1e9:g} GB. "
            f"{_REMEDY}"
        )


def check_archive(label: str, archive: zipfile.ZipFile) -> None:
    """Refuse a ZIP archive that expands too far. `zipfile` stops at each declared size."""
    check_unpacked(label, sum(member.file_size for member in archive.infolist()))
