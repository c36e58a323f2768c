"""The one error that users see."""


class RegressError(Exception):
    """Bad usage, configuration or input. The message names the input, the cause and the next step."""
