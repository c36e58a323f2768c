"""The code that runs under the user's interpreter, 3.10 or later.

It uses the standard library, `wire` and `shared`, and relative imports only. `boot.py` loads it under a private name,
so that a suite can never import regress's own packages.
"""
