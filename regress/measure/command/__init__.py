"""Another harness, which `--command` runs once for each trial."""
