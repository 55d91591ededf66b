"""Sphinx changes global state, so each build has a process of its own."""

import subprocess
import sys
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup

BOOK = [sys.executable, "-m", "stablesysid", "book"]
PLAIN = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
COUNTS_RUNS = (
    "import os\n"
    "os.mkdir(f'run-{os.getpid()}')\n"
    "with open('data.txt') as file:\n"
    "    quote('word', file.read())"
)
THEOREM = """
It read {glue:text}`word`. See {prf:ref}`bound` and {ref}`bound`.

:::{prf:theorem} Theorem 11: a bound
:label: bound

Then $x \\le 1$.
:::
"""


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def article(build="_build"):
    page = Path(build, "html", "book", "tiny.html").read_text(encoding="utf-8")
    return BeautifulSoup(page, "html.parser").select_one("article.bd-article")


def n_runs():
    return len(list(Path().glob("run-*")))


def test_a_build_follows_edits_and_executes_only_when_it_must(tiny_book, tmp_path):
    Path("data.txt").write_text("alpha")
    tiny_book(COUNTS_RUNS, prose=THEOREM)
    first = run(*BOOK, "--strict")
    assert first.returncode == 0, first.stderr
    assert first.stdout == f"Open {tmp_path / '_build' / 'html' / 'index.html'}\n"
    assert "The total is 1.00 after 2 trials." in article().text
    assert article().select_one("#bound > .admonition-title").text == "Theorem 11: a bound"
    assert [link.text for link in article().select("a[href='#bound']")] == ["Theorem 11"] * 2
    download = nbformat.read("_build/html/_sources/book/tiny.ipynb", as_version=4)
    assert download.cells[-1].source.startswith("It read alpha. See *Theorem 11*")

    # Plain Jupyter Book shares the cache, and notices a change that Sphinx cannot see.
    Path("data.txt").write_text("beta")
    plain = run(*PLAIN, "-W")
    assert plain.returncode == 0, plain.stderr
    assert "It read beta." in article().text
    assert n_runs() == 2

    tiny_book(COUNTS_RUNS, prose="A link to {ref}`nowhere`.")
    assert run(*BOOK).returncode == 0
    assert "A link to nowhere." in article().text
    strict = run(*BOOK, "--strict")
    assert strict.returncode == 1
    line = Path("book/tiny.md").read_text().splitlines().index("A link to {ref}`nowhere`.") + 1
    assert f"tiny.md:{line}: WARNING: undefined label" in strict.stderr
    assert n_runs() == 2


def test_the_paper_profile_shows_its_counts(tiny_book):
    built = run(*BOOK, "--profile", "paper", "--output", "out {1}")
    assert built.returncode == 0, built.stderr
    assert "n_trials = 20" in article("out {1}").text
    assert "The total is 10.00 after 20 trials." in article("out {1}").text
    assert not Path("_build").exists()


def test_a_failing_cell_fails_plain_jupyter_book_too(tiny_book):
    tiny_book("1 / 0")
    plain = run(*PLAIN)
    assert plain.returncode != 0
    assert "Chapter tiny failed in code cell 3" in plain.stderr
