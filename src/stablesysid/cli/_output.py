"""What ``--json`` prints."""

import json
from typing import Any

import click

from stablesysid._json import plain_data


def echo_json(value: Any) -> None:
    """Print one JSON value on standard output."""
    click.echo(json.dumps(plain_data(value), indent=2, allow_nan=False))
