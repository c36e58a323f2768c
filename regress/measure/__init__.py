"""Discovery, scheduling and the worker. Never imports the judge."""
