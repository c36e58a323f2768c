"""Reports for people: terminal, Markdown and dashboard."""
