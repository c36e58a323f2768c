"""The functions that answer requests. Each takes the worker's state and a request, and returns the reply."""
