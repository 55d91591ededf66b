"""``stablesysid certify``"""

from pathlib import Path
from typing import Any

import click

from stablesysid.cli._output import echo_json, json_option
from stablesysid.cli._paths import check_destinations
from stablesysid.cli._reader_options import reader_options

_PATH = click.Path(path_type=Path, readable=False)


def _ranges(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, tuple[float, float]]:
    ranges = {}
    for text in texts:
        column, _, ends = text.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            column = ""
        if not column:
            raise click.BadParameter(f"{text!r} is not COL=LO:HI, such as pump=0:10.")
        if column in ranges:
            raise click.BadParameter(f"{column!r} has two ranges. Keep one.")
        ranges[column] = (low, high)
    return ranges


@click.command("certify")
@click.argument("file", type=_PATH)
@click.option("--inputs", metavar="COLS", help="The input columns, by name or number.")
@click.option("--outputs", metavar="COLS", required=True, help="The output columns.")
@click.option("--one-step", is_flag=True, help="Certify one-step prediction instead of free run.")
@click.option(
    "--memory",
    type=int,
    metavar="M",
    help="Declare a stationary record whose rows are independent when more than M steps apart.",
)
@click.option(
    "--dependence",
    type=float,
    metavar="X",
    help="Declare the mixing constant of the chosen columns, in their own units.",
)
@click.option(
    "--range",
    "ranges",
    metavar="COL=LO:HI",
    multiple=True,
    callback=_ranges,
    help="Declare a column's range. Data outside it are refused. May be repeated.",
)
@click.option(
    "--clip",
    type=float,
    metavar="ERROR",
    help="Count a larger error as this. Default: two standard deviations of the prefix's outputs.",
)
@click.option(
    "--confidence",
    type=float,
    default=0.95,
    show_default=True,
    metavar="P",
    help="The probability with which the bound holds.",
)
@click.option(
    "--prefix", type=int, metavar="N", help="Fit on the first N rows. Default: half, up to 20,000."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of the fit.")
@click.option("--save", type=_PATH, metavar="MODEL.json", help="Save the certified model.")
@click.option("--report", type=_PATH, metavar="OUT.html", help="Write a report with plots.")
@json_option
@reader_options
def command(
    file: Path,
    save: Path | None,
    report: Path | None,
    as_json: bool,
    reader: dict[str, Any],
    **options: Any,
) -> None:
    """Fit a stable model on the first rows of FILE, and bound its error with the rest.

    With --memory or --dependence, the bound is on the long-run mean of the clipped squared error.
    With neither, it shows only that the score was not luck, and says nothing about future error.
    """
    from stablesysid.analysis import certify

    check_destinations({"--save": save, "--report": report}, sources=[file])
    found = certify(file, **options, **reader)
    if save:
        found.model.save(save)
    if report:
        from stablesysid.plots import write_report

        write_report(report, found.fit, certificate=found)
    if as_json:
        echo_json(found.to_dict())
    else:
        click.echo(str(found))
