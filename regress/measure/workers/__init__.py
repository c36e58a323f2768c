"""The processes that run a side: its worker, the connection to it, and the fork servers that start it."""
