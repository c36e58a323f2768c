"""Suites that regress runs itself: their files and cases, and their trials."""
