import os
import re
import subprocess
import sys
from pathlib import Path

import stablesysid

HEAD = "from stablesysid._compile import kernel\n"
INNER = HEAD + "@kernel()\ndef inner():\n    return {}\n"
OUTER = HEAD + "from source.inner import inner\n@kernel()\ndef outer():\n    return inner()\n"


def call(folder, cache):
    """Return the outer kernel's value, and whether it came from the cache."""
    code = "from source.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=folder.parent, env=environment, text=True).split()


def test_the_cache_is_outside_the_source_and_follows_edits_to_a_called_kernel(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "outer.py").write_text(OUTER)
    (source / "inner.py").write_text(INNER.format(1))
    assert call(source, tmp_path / "cache") == ["1", "0"]
    assert call(source, tmp_path / "cache") == ["1", "1"]
    (source / "inner.py").write_text(INNER.format(2))
    assert call(source, tmp_path / "cache") == ["2", "0"]
    assert call(source, source / "inner.py" / "no folder can be made here") == ["2", "0"]
    assert sorted(path.name for path in source.iterdir()) == ["inner.py", "outer.py"]


def test_no_module_asks_numba_itself_for_a_cache():
    modules = Path(stablesysid.__file__).parent.rglob("*.py")
    asking = [path.name for path in modules if re.search(rb"\bcache=True", path.read_bytes())]
    assert asking == ["_compile.py"]
