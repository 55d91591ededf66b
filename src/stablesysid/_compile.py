"""Numba's ``njit`` with a disk cache that is outside the installation and never stale.

By default Numba caches beside the source, and notices edits to a kernel's own file only, not to
the files of the kernels that it calls. Here each kernel is cached in the user's cache folder (or
under ``NUMBA_CACHE_DIR``), in a subfolder named after the kernel files that it can reach.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

_config: Any = numba.config  # Its settings are made at import, where mypy cannot see them.


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that acts as ``numba.njit(cache=True, **options)``."""

    def decorate(function: Callable[..., Any]) -> Any:
        folder = _cache_folder(_digest(function.__module__))
        if folder is None:
            return numba.njit(**options)(function)
        # Numba reads the setting while it decorates, so other packages' kernels are not moved.
        previous, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            return numba.njit(cache=True, **options)(function)
        finally:
            _config.CACHE_DIR = previous

    return decorate


@cache
def _digest(module: str) -> str:
    """Digest a module's source, and that of the compiled modules it imports from its package."""
    source = _source(module)
    digest = hashlib.sha256(source)
    package = module.partition(".")[0]
    for name in re.findall(rf"^from ({package}\.[\w.]+) import", source.decode(), re.MULTILINE):
        if name != __name__ and re.search(rb"numba|\._compile import", _source(name)):
            digest.update(_digest(name).encode())
    return digest.hexdigest()[:16]


def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()


def _cache_folder(digest: str) -> Path | None:
    """Return a writable folder, or None if there is none and every process must compile."""
    folder = Path(_config.CACHE_DIR or user_cache_path("stablesysid") / "kernels") / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
