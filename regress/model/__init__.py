"""Runs, results, units and settings. Imports nothing else of regress."""
