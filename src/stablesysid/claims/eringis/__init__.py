"""Checks of the numbered statements of Eringis et al. (2024)."""
