"""The code that runs under the user's interpreter, 3.10 or later.

It uses the standard library and relative imports only: `boot.py` loads this folder under a private name, so that
the tool's own packages never become importable by a suite.
"""
