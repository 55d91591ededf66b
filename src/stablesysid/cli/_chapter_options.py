"""What the commands that execute chapters share."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from stablesysid.workflow import ChapterError
from stablesysid.workflow.chapters import PROFILES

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


@contextmanager
def reported_failures() -> Iterator[None]:
    """Turn a chapter's failure into a message and exit status 1."""
    try:
        yield
    except ChapterError as error:
        raise click.ClickException(str(error)) from None
