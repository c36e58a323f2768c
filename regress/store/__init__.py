"""Baselines in a folder or on a git branch."""
