"""The clocks, and the blocks of calls that they time."""
