"""Publishability, comparability and verdicts. No I/O."""
