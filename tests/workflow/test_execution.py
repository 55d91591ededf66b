import json
import pickle
import sys

import psutil

from stablesysid.workflow import Chapter
from stablesysid.workflow.execution import execute


def test_text_alone_runs_on_this_python_whatever_the_user_has_set(tiny_book, tmp_path, monkeypatch):
    spec = tmp_path / "jupyter" / "kernels" / "python3" / "kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": ["false"], "display_name": "other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "elsewhere").mkdir()
    source = tiny_book(
        "import os, sys\n"
        "result('facts', [sys.executable, os.getcwd(), os.environ['NUMBA_NUM_THREADS']])\n"
        "result('kernel', os.getpid())",
        "import matplotlib.pyplot as plt\nplt.plot([0, 1])\nplt.show()",
    )
    chapter = Chapter("tiny", source.read_text())
    source.unlink()

    execution = execute(chapter, {"seed": 3}, cwd=tmp_path / "elsewhere", threads=3)

    results = pickle.loads(pickle.dumps(execution)).results
    assert execution.error is None
    assert results["total"] == 4.0
    assert "count" not in results
    assert results["facts"] == [sys.executable, str(tmp_path / "elsewhere"), "3"]
    assert "image/png" in execution.notebook.cells[-1].outputs[-1].data
    assert not psutil.pid_exists(results["kernel"])


def test_a_dead_kernel_is_reported_with_what_ran_before(tiny_book):
    execution = execute(Chapter("tiny", tiny_book("import os\nos._exit(1)").read_text()), {})
    assert "kernel died" in execution.error
    assert execution.results["total"] == 1.0
