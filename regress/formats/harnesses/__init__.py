"""Readers of other harnesses' result files."""
