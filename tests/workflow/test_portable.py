from pathlib import Path

import pytest
from nbformat import v4

from stablesysid.workflow import list_chapters
from stablesysid.workflow.chapters import code_cells
from stablesysid.workflow.portable import portable


def plain(text):
    glue = v4.new_output(
        "display_data",
        {"record/text/plain": "0.12345"},
        metadata={"scrapbook": {"name": "rate", "mime_prefix": "record/"}},
    )
    cells = [v4.new_code_cell("pass", outputs=[glue]), v4.new_markdown_cell(text)]
    notebook = v4.new_notebook(cells=cells, metadata={"source_map": [1, 2]})
    return portable(notebook, {"bound": "Theorem 11"}).cells[-1].source


@pytest.mark.parametrize(
    ("myst", "markdown"),
    [
        ("(label)=\n# Title", "# Title"),
        ("A rate of {glue:text}`rate:.2f`.", "A rate of 0.12."),
        ("{glue:text}`rate:q` {glue:text}`not_reached:.2f`", "0.12345 `not_reached`"),
        ("By {ref}`bound` and {ref}`the lemma <other>`.", "By *Theorem 11* and the lemma."),
        (":::{prf:lemma} Lemma 6\n:label: x\n\nIf $a$.\n:::", "> **Lemma 6**\n>\n> If $a$."),
        ("::::{note}\n:::{tip}\nIn.\n:::\n::::", "> **Note**\n>\n> > **Tip**\n> >\n> > In."),
        ("```{math}\n:label: one\na = b\n```\nBy {eq}`one`.", "$$\na = b\n\\tag{1}$$\nBy (1)."),
        (
            "$$ a $$ (one)\n\n$$ b $$ (two)\n\n{eq}`two`",
            "$$ a \\tag{1}$$\n\n$$ b \\tag{2}$$\n\n(2)",
        ),
    ],
)
def test_myst_becomes_plain_markdown(myst, markdown):
    assert plain(myst) == markdown


@pytest.mark.parametrize("chapter", list_chapters(Path(__file__).parents[2]), ids=lambda c: c.name)
def test_a_download_has_the_code_that_nbval_runs_and_no_myst(chapter):
    download = portable(chapter.notebook(), {})
    expected = [cell.source for cell in code_cells(chapter.notebook())]
    assert [cell.source for cell in code_cells(download)] == expected
    for cell in download.cells:
        assert cell.cell_type == "code" or not any(mark in cell.source for mark in (":::", "}`"))
