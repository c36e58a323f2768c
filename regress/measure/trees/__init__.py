"""Each side's code: checked out, built, and proven to be its own."""
