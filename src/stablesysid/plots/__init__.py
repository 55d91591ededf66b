"""Plots that take results and return axes."""

from stablesysid.plots.style import band, plain, repetitions, use_style

__all__ = ["band", "plain", "repetitions", "use_style"]
