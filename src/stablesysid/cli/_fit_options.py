"""The options of the commands that fit a model, and the files that they leave."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from stablesysid.errors import InputError

inputs_option = click.option(
    "--inputs", metavar="COLS", help="Input columns: names or 1-based numbers, comma-separated."
)
one_step_option = click.option(
    "--one-step", is_flag=True, help="Fit a predictor that also reads past outputs."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    metavar="N",
    help="Seed of the random start.",
)
save_option = click.option(
    "--save", type=click.Path(path_type=Path), metavar="MODEL.json", help="Write the model."
)
report_option = click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="OUT.html",
    help="Write a self-contained report with plots.",
)


def deliver(writers: Sequence[tuple[Path | None, Callable[[Path], Any]]], show: Callable) -> None:
    """Write each file that was asked for, then show the result. One failure loses nothing else."""
    failures = []
    for path, write in writers:
        if path is not None:
            try:
                write(path)
                click.echo(f"Wrote {path}", err=True)
            except InputError as error:
                failures.append(str(error))
    show()
    if failures:
        raise InputError(" ".join(failures))
