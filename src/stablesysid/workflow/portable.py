"""Rewrite a chapter's MyST prose as Markdown that plain Jupyter can show."""

import re
from collections.abc import Mapping

from myst_nb.core.variables import format_plain_text
from nbformat import NotebookNode, v4

from stablesysid.workflow.chapters import code_cells

_PREFACE = (
    "*This notebook needs the `stablesysid` package. If you run it again, its figures and outputs "
    "will follow the parameters, but the numbers in its prose will stay as they are.*"
)
_ROLE = re.compile(r"\{([\w:-]+)\}`([^`]+)`")
_TARGET = re.compile(r"^\([\w:.-]+\)=\n", re.MULTILINE)
_DIRECTIVE = re.compile(
    r"^(?P<fence>:{3,}|`{3,})\{(?P<name>[\w:-]+)\} *(?P<title>.*)\n(?::[\w-]+:.*\n)*"
    r"(?P<body>(?:.*\n)*?)(?P=fence)$",
    re.MULTILINE,
)
_MATH_BLOCK = re.compile(r"^```\{math\}\n:label: (\S+)\n((?:.*\n)*?)```$", re.MULTILINE)
_EQUATION_LABEL = re.compile(r"\$\$ *\(([\w:.-]+)\)$", re.MULTILINE)


def portable(notebook: NotebookNode, titles: Mapping[str, str]) -> NotebookNode:
    """Fill in the run's numbers and spell out the rest; `titles` gives the text of each label."""
    glued = {}
    for cell in code_cells(notebook):
        for output in cell.outputs:
            if scrap := output.get("metadata", {}).get("scrapbook"):
                glued[scrap.name] = output.data.get(f"{scrap.mime_prefix}text/plain", "")

    cells = [v4.new_markdown_cell(_PREFACE)]
    for cell in notebook.cells:
        cells.append(cell)
        if caption := cell.metadata.get("mystnb", {}).get("figure", {}).get("caption"):
            cells.append(v4.new_markdown_cell(f"**Figure.** {caption}"))
    prose = [cell for cell in cells if cell.cell_type == "markdown"]
    titles = {**titles, **_number_equations(prose)}
    for cell in prose:
        text = _ROLE.sub(lambda role: _plain_role(role[1], role[2], glued, titles), cell.source)
        cell.source = _DIRECTIVE.sub(_plain_directive, _TARGET.sub("", text))
    notebook.cells = cells
    notebook.metadata.pop("source_map", None)
    return notebook


def _number_equations(cells: list[NotebookNode]) -> dict[str, str]:
    """Turn the labels of equations into numbers, and return the number of each label."""
    numbers: dict[str, str] = {}

    def tag(label: re.Match[str]) -> str:
        return rf"\tag{{{numbers.setdefault(label[1], str(len(numbers) + 1))}}}$$"

    for cell in cells:
        cell.source = _EQUATION_LABEL.sub(tag, _MATH_BLOCK.sub(r"$$\n\2$$ (\1)", cell.source))
    return numbers


def _plain_role(name: str, text: str, glued: Mapping[str, str], titles: Mapping[str, str]) -> str:
    if name.startswith("glue"):
        key, _, style = text.partition(":")
        try:
            return format_plain_text(glued[key], style)
        except (KeyError, TypeError, ValueError, OverflowError):
            return glued.get(key, f"`{key}`")
    if explicit := re.fullmatch(r"(.+?)\s*<[^<>]+>", text, re.DOTALL):
        return explicit[1]
    if name in ("ref", "prf:ref"):
        return f"*{titles.get(text, text)}*"
    if name.startswith("cite"):
        return f"[{text}]"
    if name == "eq":
        return f"({titles.get(text, text)})"
    return {"numref": "the figure", "math": f"${text}$"}.get(name, f"`{text}`")


def _plain_directive(directive: re.Match[str]) -> str:
    body = _DIRECTIVE.sub(_plain_directive, directive["body"]).strip("\n")
    if directive["name"] == "math":
        return f"$$\n{body}\n$$"
    title = directive["title"].strip() or directive["name"].rpartition(":")[2].title()
    return "\n".join(f"> {line}".rstrip() for line in f"**{title}**\n\n{body}".splitlines())
