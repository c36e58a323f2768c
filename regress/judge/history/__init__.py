"""Steps and creep over many jobs."""
