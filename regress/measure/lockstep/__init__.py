"""One trial of one case, on one side or on two that take turns. What the trial measures is up to its probes."""
