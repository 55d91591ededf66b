import numpy as np
import pytest
from matplotlib.figure import Figure

from stablesysid.plots import band, plain


@pytest.mark.parametrize(
    ("spread", "edges"),
    [("quantiles", (1.4, 4.6)), ("deviation", (1, 5)), ("error", 3 + np.array([-4, 4]) / 3**0.5)],
)
def test_a_band_spans_what_it_says(spread, edges):
    ax = band(Figure().subplots(), [0, 1], [[1, 1], [3, 3], [5, 5]], spread=spread)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == pytest.approx(edges)


def test_a_users_label_is_neither_typeset_nor_hidden():
    figure = Figure()
    ax = figure.subplots()
    ax.plot([0, 1], label=plain(r"_cost $\bad$"))
    assert len(ax.legend().get_texts()) == 1
    figure.draw_without_rendering()
