"""What the commands that execute chapters share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from stablesysid.errors import InputError
from stablesysid.workflow import ChapterError
from stablesysid.workflow.chapters import PROFILES

parameter_option = click.option(
    "-p",
    "--parameter",
    "assignments",
    type=(str, str),
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter. Write a list as 100,200 or '[100, 200]'. May be repeated.",
)
profile_option = click.option(
    "--profile",
    type=click.Choice(PROFILES),
    default="default",
    show_default=True,
    help="Repetition counts: few, or as many as in the papers.",
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Chapters to execute at once.  [default: one for each core]",
)


def once_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Collect names and values, and refuse a name that comes twice."""
    found: dict[str, str] = {}
    for name, value in pairs:
        if name in found:
            raise InputError(
                f"Parameter {name} is given twice. To try both, use sweep with --grid {name}=V1,V2."
            )
        found[name] = value
    return found


@contextmanager
def reported_failures() -> Iterator[None]:
    """Turn a chapter's failure into a message and exit status 1."""
    try:
        yield
    except ChapterError as error:
        raise click.ClickException(str(error)) from None
