"""The running case's caveats, which travel with the worker's next message."""

_caveats: dict[str, str] = {}


def warn(code: str, message: str) -> None:
    _caveats.setdefault(code, message)


def take() -> list[list[str]]:
    taken = [list(caveat) for caveat in _caveats.items()]
    _caveats.clear()
    return taken
