"""One trial of one case, on one side or on two in lockstep."""
