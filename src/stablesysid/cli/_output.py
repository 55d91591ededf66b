"""What ``--json`` prints."""

import json
import math
from collections.abc import Mapping
from typing import Any

import click


def _plain(value: Any) -> Any:
    """Reduce NumPy values to JSON's types. JSON has no infinity or NaN, so those become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def echo_json(value: Any) -> None:
    """Print one JSON value on standard output."""
    click.echo(json.dumps(_plain(value), indent=2, allow_nan=False))
