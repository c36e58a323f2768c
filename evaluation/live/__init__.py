"""Live evaluation: real slowdowns between two real checkouts. See docs/evaluation/live.md."""
