from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from stablesysid import load_model
from stablesysid.files import write_csv
from stablesysid.workflow import run_chapter

CHAPTER = Path(__file__).parents[2] / "book" / "practice" / "your-data.md"


def test_the_chapter_runs_on_a_file_named_from_the_callers_folder(tmp_path, monkeypatch, rng):
    pytest.importorskip("papermill")
    monkeypatch.chdir(tmp_path)
    u, noise = rng.standard_normal((2, 500))
    y = lfilter([0, 1], [1, -0.6], u) + 0.1 * noise
    Path("logs").mkdir()
    write_csv("logs/rig.csv", ["valve", "cost in $ and $"], np.column_stack([u, y]))
    # The later sections do not read the file.
    head, found, _ = CHAPTER.read_text(encoding="utf-8").partition("## When the data cannot")
    assert found
    Path("head.md").write_text(head, encoding="utf-8")

    chosen = {"data": "logs/rig.csv", "inputs": "valve", "outputs": "2", "save": "kept"}
    results = run_chapter("head.md", chosen, output=Path("out.ipynb")).results

    assert results["simulation_rmse"] == pytest.approx(0.1, abs=4 * 0.1 / np.sqrt(2 * 75))
    assert results["theorem"] == "M"
    assert load_model("kept.json").certificate["bound"] == results["bound"]
    assert "cost in $ and $" in Path("kept.html").read_text(encoding="utf-8")
