"""Checks of the numbered statements of Sattar and Oymak (2022)."""
