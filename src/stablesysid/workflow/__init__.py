"""Run the book's chapters: one with chosen parameters, a grid of them, or the whole book.

Needs the ``book`` extra.
"""

from stablesysid.workflow.book import build_book
from stablesysid.workflow.chapters import Chapter, find_chapter, list_chapters
from stablesysid.workflow.execution import ChapterError
from stablesysid.workflow.parameters import Parameter
from stablesysid.workflow.single_run import Run, run_chapter
from stablesysid.workflow.sweeps.run import Sweep, sweep

__all__ = [
    "Chapter",
    "ChapterError",
    "Parameter",
    "Run",
    "Sweep",
    "build_book",
    "find_chapter",
    "list_chapters",
    "run_chapter",
    "sweep",
]
