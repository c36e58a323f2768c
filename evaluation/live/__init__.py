"""Live evaluation: real slowdowns between two real checkouts. See evaluation/README.md."""
