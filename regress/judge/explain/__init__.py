"""Why a result changed. Nothing here decides a verdict."""
