"""Python packages, as both ends name them."""

from pathlib import Path

#: A path with one of these folders in it belongs to an installed package.
INSTALLED = frozenset({"site-packages", "dist-packages"})


def package_of(module: str) -> str:
    return module.partition(".")[0]


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual environment, or one of conda's."""
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
