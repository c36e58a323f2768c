"""The stored jobs that a row is set against, and their level."""
