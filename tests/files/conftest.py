import warnings

import numpy as np
import pytest

from stablesysid import files
from stablesysid.errors import StablesysidWarning


@pytest.fixture(autouse=True)
def unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", StablesysidWarning)
        yield


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes, exactly as given, and return the path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def table(saved):
    """The chosen columns of a text, which must make one run, as a list of rows."""

    def read(content, columns, **options):
        (run,) = files.read(saved(content), outputs=columns, **options)
        return np.asarray(run.outputs).tolist()

    return read
