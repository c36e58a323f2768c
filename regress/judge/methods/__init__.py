"""The tests that set head against base."""
