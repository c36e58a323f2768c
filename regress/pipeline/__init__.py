"""Joins measuring, judging and the store."""
