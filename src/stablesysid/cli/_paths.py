"""Checking where a command will write, before it does any long work."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from stablesysid.errors import InputError


def check_destinations(destinations: Mapping[str, Path | None], sources: Iterable[Path]) -> None:
    """Refuse a destination that cannot be written, or that would replace an input or another.

    ``destinations`` maps each option's name to its value.
    """
    taken = [(source, "is an input of this command") for source in sources]
    for option, path in destinations.items():
        if path is None:
            continue
        try:
            for other, reason in taken:
                if _same(path, other):
                    raise InputError(f"{option} {path} {reason}. Choose another file.")
            _check_writable(option, path)
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"{option} {path} cannot be written: {cause}.") from error
        taken.append((path, f"is also given to {option}"))


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _check_writable(option: str, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{option} {path} is a folder. Give the name of a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{option} {path} is read-only. Choose another file.")
    if path.is_char_device() or path.is_fifo():
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"{option} {path}: there is no folder {path.parent}. Create it first.")
    with tempfile.TemporaryFile(dir=folder):
        pass
