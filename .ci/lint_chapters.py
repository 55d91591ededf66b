"""Run ruff on the chapters' code, and check that each source is as JupyterLab would save it.

With ``--fix``, format the code and rewrite the sources. Further arguments name chapters.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from jupytext.config import load_jupytext_configuration_file

from stablesysid.workflow import find_chapter, list_chapters

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"
KERNELSPEC = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def ruff(*arguments):
    return subprocess.run([sys.executable, "-m", "ruff", *arguments, "--config", PYPROJECT])


def main(names, fix):
    config = load_jupytext_configuration_file(str(PYPROJECT))
    chapters = [find_chapter(name) for name in names] or list_chapters()
    untidy = []
    with tempfile.TemporaryDirectory() as folder:
        notebooks = [jupytext.reads(page.text, "md:myst", config=config) for page in chapters]
        copies = [Path(folder, f"{chapter.name}.ipynb") for chapter in chapters]
        for notebook, copy in zip(notebooks, copies, strict=True):
            nbformat.write(notebook, copy)
        ruff("format", "--quiet", folder).check_returncode()
        check = ruff("check", folder, "--fix" if fix else "--no-fix")
        for chapter, notebook, copy in zip(chapters, notebooks, copies, strict=True):
            for cell, formatted in zip(notebook.cells, nbformat.read(copy, 4).cells, strict=True):
                cell.source = formatted.source
            notebook.metadata.kernelspec = KERNELSPEC
            tidy = jupytext.writes(notebook, "md:myst", config=config)
            if tidy != chapter.text and fix:
                chapter.path.write_text(tidy, encoding="utf-8")
            elif tidy != chapter.text:
                untidy.append(chapter.name)
    if untidy:
        print(f"Not formatted: {', '.join(untidy)}. Run `make format`, then `make references`.")
    return 1 if untidy else check.returncode


if __name__ == "__main__":
    sys.exit(main([name for name in sys.argv[1:] if name != "--fix"], "--fix" in sys.argv))
