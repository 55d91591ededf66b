"""nbval runs a reference's own code, so by itself it would miss an edit to the chapter."""

from pathlib import Path

import nbformat
import pytest

from stablesysid.workflow import list_chapters
from stablesysid.workflow.chapters import code_cells

HERE = Path(__file__).resolve().parent
CHAPTERS = list_chapters(HERE.parents[1])


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.name)
def test_reference_has_the_code_of_its_chapter(chapter):
    remedy = f"Run: stablesysid references {chapter.name}"
    path = HERE / f"{chapter.name}.ipynb"
    assert path.is_file(), remedy
    cells = nbformat.read(path, as_version=4).cells
    expected = [cell.source for cell in code_cells(chapter.notebook())]
    assert [cell.source for cell in cells] == expected, remedy
    # nbval compares nothing for a cell without a count, or with one of its markers.
    assert all(cell.execution_count and "NBVAL_" not in cell.source for cell in cells)


def test_every_reference_has_a_chapter():
    assert {path.stem for path in HERE.glob("*.ipynb")} <= {chapter.name for chapter in CHAPTERS}
