"""Finds the commits that brought a regression."""
