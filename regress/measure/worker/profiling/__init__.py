"""Tell where a case spends its time. None of this runs in a trial that gives a verdict."""
