import subprocess
import sys

import nbformat
import pytest

from stablesysid.workflow.execution import Execution


def papermill(*arguments):
    command = [sys.executable, "-m", "papermill", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_plain_papermill_runs_a_text_source(tiny_book):
    done = papermill("book/tiny.md", "./out.ipynb", "-p", "seed", 5)
    assert done.returncode == 0, done.stderr
    assert Execution(nbformat.read("out.ipynb", as_version=4)).results["total"] == 6.0


@pytest.mark.filterwarnings("ignore:The specified file")
def test_each_way_to_spell_the_path_works_and_other_files_pass_unchanged(tiny_book, tmp_path):
    from papermill.iorw import papermill_io

    (tmp_path / "book" / "notes.md").write_text("# Notes")
    for folder in ("book", "./book", f"../{tmp_path.name}/book", tmp_path / "book"):
        assert nbformat.reads(papermill_io.read(f"{folder}/tiny.md"), 4).cells[0].source == "# Tiny"
        assert papermill_io.read(f"{folder}/notes.md") == "# Notes"
