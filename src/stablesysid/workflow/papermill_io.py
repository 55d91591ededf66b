"""Let plain ``papermill`` read a chapter's text source.

papermill chooses a handler by how a path starts, so ``pyproject.toml`` registers this one for
paths that start with ``book/``, ``.`` or ``/``. All but chapters goes to papermill's own handler.
"""

import re
from typing import Any

from stablesysid.workflow.chapters import Chapter, is_chapter


class _ChapterHandler:
    def __getattr__(self, name: str) -> Any:
        # papermill loads this module while it is being imported itself.
        from papermill.iorw import papermill_io

        return getattr(papermill_io.get_handler("local"), name)

    def read(self, path: str) -> str:
        import nbformat

        text = self.__getattr__("read")(path)
        if not (path.endswith(".md") and is_chapter(text)):
            return text
        notebook = Chapter(path, text).notebook()
        for cell in notebook.cells:
            if "parameters" in cell.metadata.get("tags", ()):
                # papermill overlooks a parameter whose type has a bar.
                cell.source = re.sub(r": (\S+) \| None =", r': "Optional[\1]" =', cell.source)
        return nbformat.writes(notebook)


handler = _ChapterHandler()
