"""Checks of the statements that this book proves itself."""
