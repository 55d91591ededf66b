"""Reading measurements from the files that people have, and writing results."""

from stablesysid.files._inspect import Inspection, inspect
from stablesysid.files._read import read
from stablesysid.files._rows import Rows, read_rows
from stablesysid.files._write import write_csv

__all__ = ["Inspection", "Rows", "inspect", "read", "read_rows", "write_csv"]
