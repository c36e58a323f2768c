"""Where a verdict goes: the comment, the summary, files, the store and the dashboard."""
