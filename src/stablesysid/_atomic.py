"""Writing a file so that a crash leaves the old content or the new, never a part."""

import os
import shutil
import uuid
from pathlib import Path

from stablesysid.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file at ``path`` in one step. Text is written as UTF-8."""
    target = Path(path).resolve()
    data = content.encode() if isinstance(content, str) else content
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():
            # Renaming would replace the device or pipe itself.
            Path(path).write_bytes(data)
            return
        try:
            with draft.open("xb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a file in a folder that you can write."
        ) from error
