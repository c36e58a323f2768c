"""The static site: every benchmark over time, and where it stepped."""
