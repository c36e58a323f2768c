"""Python packages, as both ends name them."""

import csv
from contextlib import suppress
from functools import cache
from pathlib import Path

#: A path with one of these folders in it belongs to an installed package.
INSTALLED = frozenset({"site-packages", "dist-packages"})


def package_of(module: str) -> str:
    return module.partition(".")[0]


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual environment, or one of conda's."""
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def site_of(file: Path) -> Path | None:
    """The folder into which `file` was installed. With `pip install --target` it may have any name."""
    usual = next((folder for folder in file.parents if folder.name in INSTALLED), None)
    return usual or next((folder for folder in file.parents if _has_installed(folder, file)), None)


def distribution_of(file: Path) -> Path | None:
    """The `.dist-info` folder of the distribution that installed `file`."""
    site = site_of(file)
    return _owners(site).get(str(file.relative_to(site))) if site else None


def version_of(module: str, file: Path) -> str | None:
    """The version of the distribution that installed a top-level module. Most are found by name, which is quicker."""
    site = site_of(file)
    info = (_by_name(site).get(module.lower()) or distribution_of(file)) if site else None
    return info.stem.partition("-")[2] if info else None


def recorded_files(info: Path) -> dict[str, str]:
    """The files that a distribution installed, from the folder that holds it, each with its recorded digest."""
    with suppress(OSError, ValueError, csv.Error), (info / "RECORD").open(newline="", encoding="utf-8") as record:
        return {row[0]: row[1] for row in csv.reader(record) if len(row) > 1}
    return {}


def _has_installed(folder: Path, file: Path) -> bool:
    return bool(_by_name(folder)) and str(file.relative_to(folder)) in _owners(folder)


@cache
def _by_name(site: Path) -> dict[str, Path]:
    with suppress(OSError):
        return {info.stem.partition("-")[0].lower(): info for info in site.glob("*.dist-info")}
    return {}


@cache
def _owners(site: Path) -> dict[str, Path]:
    return {name: info for info in _by_name(site).values() for name in recorded_files(info)}
