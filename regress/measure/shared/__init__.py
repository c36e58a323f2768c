"""What both regress and its workers need. Like the worker, it uses the standard library and relative imports only."""
