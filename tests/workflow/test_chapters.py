import re
from pathlib import Path

import pytest

from stablesysid.errors import InputError
from stablesysid.workflow import find_chapter, list_chapters
from stablesysid.workflow.chapters import book_root, code_cells

PROJECT = Path(__file__).resolve().parents[2]
each_chapter = pytest.mark.parametrize("chapter", list_chapters(PROJECT), ids=lambda c: c.name)


def test_the_paper_profile_sets_the_counts_that_the_caller_does_not(tiny_book):
    chapter = find_chapter("tiny")
    assert chapter.resolve() == {}
    assert chapter.resolve({"seed": "3"}, profile="paper") == {"seed": 3, "n_trials": 20}
    assert chapter.resolve({"n_trials": 5}, profile="paper") == {"n_trials": 5}
    with pytest.raises(InputError, match="Did you mean 'paper'"):
        chapter.resolve(profile="papers")


def test_the_clone_around_the_current_directory_comes_first(tiny_book, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "book")
    assert book_root() == tmp_path
    (tmp_path / "_config.yml").write_text("title: Another book")
    assert book_root() != tmp_path


def test_a_page_that_is_no_notebook_is_refused(tmp_path):
    page = tmp_path / "notes.md"
    page.write_text("# Notes\n")
    with pytest.raises(InputError, match="no jupytext header"):
        find_chapter(page)


@each_chapter
def test_every_chapter_has_commented_parameters_with_a_seed(chapter):
    assert "seed" in [parameter.name for parameter in chapter.parameters]
    assert all(parameter.description for parameter in chapter.parameters)
    for parameter in chapter.parameters:
        assert parameter.paper is None or parameter.paper >= parameter.default


@each_chapter
def test_papermill_sees_the_same_parameters(chapter):
    import papermill

    with pytest.warns(UserWarning, match="does not end in"):
        seen = papermill.inspect_notebook(str(chapter.path))
    assert list(seen) == [parameter.name for parameter in chapter.parameters]


@each_chapter
def test_every_figure_has_a_caption_and_alternative_text(chapter):
    for cell in code_cells(chapter.notebook()):
        if "\nplt.show(" in cell.source:
            options = cell.metadata.get("mystnb", {})
            assert options.get("figure", {}).get("caption"), cell.source
            assert options.get("image", {}).get("alt"), cell.source


def test_every_page_is_in_the_table_of_contents():
    listed = re.findall(r"(?:root|file): (\S+)", (PROJECT / "_toc.yml").read_text())
    pages = [path for path in (PROJECT / "book").rglob("*.md") if path.parent.name[0] != "."]
    assert sorted(f"{page.relative_to(PROJECT).as_posix()}" for page in pages) == sorted(
        f"{name}.md" for name in listed
    )
