"""Plots that take results and return axes."""

from stablesysid.plots.fits import comparison, residual_correlation, validation
from stablesysid.plots.report import write_report
from stablesysid.plots.style import band, plain, repetitions, use_style

__all__ = [
    "band",
    "comparison",
    "plain",
    "repetitions",
    "residual_correlation",
    "use_style",
    "validation",
    "write_report",
]
