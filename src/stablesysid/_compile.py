"""Numba's ``njit`` with a disk cache that is outside the installation and never stale.

By default Numba caches beside the source, and notices edits to a kernel's own file only, not to
the files of the kernels that it calls. Here each kernel is cached in the user's cache folder (or
under ``NUMBA_CACHE_DIR``), in a subfolder named after the kernel files that it can reach.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from platformdirs import user_cache_path

_config: Any = numba.config  # Its settings are made at import, where mypy cannot see them.

# Each module of kernels, with a digest of its source and of the kernel modules that it imports.
_digests: dict[str, str] = {}


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that acts as ``numba.njit(cache=True, **options)``."""

    def decorate(function: Callable[..., Any]) -> Any:
        folder = _cache_folder(_digest(sys.modules[function.__module__]))
        if folder is None:
            return numba.njit(**options)(function)
        # Numba reads the setting while it decorates, so other packages' kernels are not moved.
        previous, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            return numba.njit(cache=True, **options)(function)
        finally:
            _config.CACHE_DIR = previous

    return decorate


def _digest(module: ModuleType) -> str:
    if module.__name__ not in _digests:
        imported = {
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            for value in vars(module).values()
        }
        digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
        for name in sorted(_digests.keys() & imported):
            digest.update(_digests[name].encode())
        _digests[module.__name__] = digest.hexdigest()[:16]
    return _digests[module.__name__]


def _cache_folder(digest: str) -> Path | None:
    """Return a writable folder, or None if there is none and every process must compile."""
    folder = Path(_config.CACHE_DIR or user_cache_path("stablesysid") / "kernels") / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
