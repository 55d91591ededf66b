import json
from types import SimpleNamespace

import IPython.display
import numpy as np
import pytest

from stablesysid.errors import InputError
from stablesysid.notebook import quote, result


def test_numpy_values_are_recorded_as_plain_ones(monkeypatch):
    shown = []
    monkeypatch.setattr(IPython, "get_ipython", lambda: SimpleNamespace(kernel=None))
    monkeypatch.setattr(IPython.display, "display", lambda data, **kw: shown.append((data, kw)))
    result("values", (np.float32(0.5), np.True_, np.arange(2), np.str_("a"), None))
    ((data, options),) = shown
    assert data["text/plain"] == "values = [0.5, True, [0, 1], 'a', None]"
    assert json.loads(options["metadata"]["stablesysid_result"]) == [0.5, True, [0, 1], "a", None]


def test_a_script_prints_nothing(capsys):
    result("rate", 0.5)
    quote("count", 3)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("name", "value"), [("rate", 1j), ("rate", {"a": 1}), ("a:b", 1)])
def test_what_cannot_be_recorded_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        result(name, value)
