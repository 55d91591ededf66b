"""``stablesysid references``: refresh the notebooks that the tests compare against."""

from functools import partial

import click

from stablesysid.cli._chapter_options import jobs_option, reported_failures
from stablesysid.workflow.references import write_references


@click.command("references")
@click.argument("chapters", nargs=-1, metavar="[CHAPTER]...")
@jobs_option
def command(chapters: tuple[str, ...], jobs: int | None) -> None:
    """Refresh the test notebooks in tests/reference (for contributors).

    Run it in a clone after a change that is meant to alter a chapter's code or numbers, and read
    the difference before you commit it. Without CHAPTER, it refreshes them all.
    """
    with reported_failures():
        paths = write_references(chapters, jobs=jobs, report=partial(click.echo, err=True))
    for path in paths:
        click.echo(f"Wrote {path}")
