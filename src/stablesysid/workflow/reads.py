"""Learn which data files a chapter reads, so that the cache can tell when one has changed."""

import json
import os
import re
import sys
import sysconfig
from pathlib import Path
from typing import Any

# Compiled code and fonts are no data; the library's own files are in the cache's key.
_NOT_DATA = re.compile(r"(\.(pyc|nbi|nbc|ttf|otf)|fontlist-v[\d.]+json|python3\d+\.zip)$")


def watch(log: str) -> None:
    """In a kernel: from now on, note in `log` each file that Python opens outside itself."""
    libraries = (sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib"))
    folders = (*libraries, str(Path(__file__).parents[1]), "/proc", "/sys", "/dev")
    ignored = tuple(folder + os.sep for folder in folders)
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            name = os.fsdecode(arguments[0])
            # Path.resolve would visit the disk, and a library's files are opened by the thousand.
            absolute = os.path.abspath(name)  # noqa: PTH100
            if not absolute.startswith(ignored) and not _NOT_DATA.search(name):
                written = bool(arguments[2] & (os.O_TRUNC | os.O_EXCL))
                os.write(descriptor, json.dumps([name, written]).encode() + b"\n")

    sys.addaudithook(note)


def files_read(log: Path) -> tuple[str, ...]:
    """Return the files in a log that the chapter read before it wrote them, if it ever did."""
    written_first: dict[str, bool] = {}
    for line in log.read_text(encoding="utf-8").splitlines() if log.exists() else ():
        name, written = json.loads(line)
        written_first.setdefault(name, written)
    return tuple(name for name, written in written_first.items() if not written)
