"""The versions that a lock file, a requirements file or a manifest asks for."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, Final

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

#: The names that tools give to such files. Any other text file is read as a requirements file if it changes.
DECLARES: Final = re.compile(
    r"(^|/)((uv|poetry|pdm|pixi)\.lock|pyproject\.toml|setup\.(py|cfg)|environment\.ya?ml)$"
    r"|(requirements|constraints)[^/]*(/[^/]*)?\.txt$"
)
#: The group of the packages that every install of the project gets.
REQUIRED: Final = ""
_INDEX_OPTION: Final = re.compile(r"(-[if]|--(extra-)?index-url|--find-links|--no-index|--trusted-host|--pre)\b")
_QUOTED_PIN: Final = re.compile(r"""(["'])([\w.\[\], -]+[<>=~!]=?\s*\d.*?)\1""")
_CONDA_PIN: Final = re.compile(r"(?m)^\s*- (?:[\w-]+::)?([\w.-]+)\s*=(=?)(\d[\w.]*?)(?:\.?\*|=\S+)?\s*(?:#.*)?$")
_PIXI_PIN: Final = re.compile(r"(?m)^- (?:conda|pypi): \S+/([\w.-]+?)-(\d[\w.]*?)(?:-[^-\s]+|-\S+\.whl|\.tar\.gz)$")
_PYPI: Final = "https://pypi.org/simple"
#: The name under which a conda package is known to Python, where that is another.
_FROM_CONDA: Final = {"pytorch": "torch", "pytables": "tables"}


@dataclass(frozen=True)
class Pin:
    """What one file asks of one package. Two pins are equal if the same releases meet them."""

    name: str
    specifier: str = ""
    url: str | None = None
    marker: str | None = None
    extras: tuple[str, ...] = ()
    file: str = field(default="", compare=False)  #: From the project's root.
    options: tuple[str, ...] = field(default=(), compare=False)  #: Where to find it, as lines of a requirements file.
    hashes: tuple[str, ...] = field(default=(), compare=False)
    #: The packages of a file's group are installed together, as an extra's are. None where it only limits a version.
    group: str | None = field(default=None, compare=False)
    is_conda: bool = field(default=False, compare=False)

    @property
    def is_required(self) -> bool:
        return self.group == REQUIRED

    @property
    def is_exact(self) -> bool:
        return bool(self.url or re.fullmatch(r"===?[^,*]+", self.specifier))

    @property
    def is_locked(self) -> bool:
        """Its file also pins all that it depends on."""
        return self.file.endswith(".lock") or bool(self.hashes)

    def applies(self, python: str) -> bool:
        """Whether it is meant for this machine and this version of Python."""
        with suppress(ValueError, KeyError):  # A marker that names extras or groups cannot be told.
            if self.marker and "extra" not in self.marker:
                return Marker(self.marker).evaluate(marker_values(python))
        return True

    def __str__(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}{self.specifier}"


def marker_values(python: str) -> dict[str, str]:
    return {"python_full_version": python, "python_version": python.rpartition(".")[0], "extra": ""}


def pins_in(file: str, text: str) -> list[Pin]:
    """Raises ValueError for a file that cannot be read."""
    name = PurePosixPath(file).name
    try:
        if name == "pixi.lock":
            found = [_conda(package, f"=={version}") for package, version in _PIXI_PIN.findall(text)]
        elif name.endswith(".lock"):
            packages = tomllib.loads(text).get("package", ())
            found = list(filter(None, map(_from_uv if name == "uv.lock" else _from_poetry, packages)))
        elif name == "pyproject.toml":
            found = list(_from_pyproject(tomllib.loads(text)))
        elif name == "setup.py":
            found = list(_parse(quoted for _, quoted in _QUOTED_PIN.findall(text)))
        elif name.startswith("environment.y"):
            found = [_conda(package, f"=={v}{'' if exact else '.*'}") for package, exact, v in _CONDA_PIN.findall(text)]
        else:
            group = REQUIRED if name == "requirements.txt" else name if "requirements" in file else None
            found = list(_from_requirements(text, group))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"it has an unknown layout ({error})") from None
    return [replace(pin, file=file) for pin in found]


def _conda(name: str, specifier: str) -> Pin:
    return Pin(canonicalize_name(_FROM_CONDA.get(name, name)), specifier, is_conda=True)


def _parse(lines: Iterable[object], **fields: Any) -> Iterator[Pin]:
    for line in lines:
        with suppress(InvalidRequirement):
            wanted = Requirement(str(line))
            marker = str(wanted.marker) if wanted.marker else None
            extras = tuple(sorted(wanted.extras))
            yield Pin(canonicalize_name(wanted.name), str(wanted.specifier), wanted.url, marker, extras, **fields)


def _from_requirements(text: str, group: str | None) -> Iterator[Pin]:
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in re.sub(r"\\\r?\n", " ", text).splitlines()]
    options = tuple(filter(_INDEX_OPTION.match, lines))
    for line in lines:
        hashes = tuple(re.findall(r"--hash[= ](\S+)", line))
        # In setup.cfg the first requirement may follow its key.
        requirement = re.sub(r"^\w+\s*=\s*(?=[A-Za-z].*[<>=])", "", line.partition(" --")[0])
        yield from _parse([requirement], options=options, hashes=hashes, group=group)


def _from_pyproject(document: Mapping[str, Any]) -> Iterator[Pin]:
    project, tools = document.get("project", {}), document.get("tool", {})
    yield from _parse(project.get("dependencies", ()), group=REQUIRED)
    for groups in (project.get("optional-dependencies", {}), document.get("dependency-groups", {})):
        for group, lines in groups.items():
            yield from _parse(lines, group=group)
    poetry = tools.get("poetry", {})
    for group, table in ((REQUIRED, poetry), *poetry.get("group", {}).items()):
        for name, about in table.get("dependencies", {}).items():
            version = about.get("version", "") if isinstance(about, dict) else about
            own = f"extra {name}" if isinstance(about, dict) and about.get("optional") else group
            if name != "python" and isinstance(version, str):
                extras = ",".join(about.get("extras", ())) if isinstance(about, dict) else ""
                yield from _parse([f"{name}[{extras}]{_poetry_specifier(version)}"], group=own)


def _poetry_specifier(version: str) -> str:
    """`1.2` is exact, `^1.2` keeps the first number that is not zero, and `~1.2` keeps the first two."""
    if ranged := re.fullmatch(r"([\^~])\s*(\d[\d.]*)", version):
        kept = re.match(r"(0\.)*\d+" if ranged[1] == "^" else r"\d+(\.\d+)?", ranged[2])
        return f">={ranged[2]},=={kept[0] if kept else ranged[2]}.*"
    return f"=={version}" if version[:1].isdigit() else version.strip("*")


def _from_uv(package: Mapping[str, Any]) -> Pin | None:
    """None for a package that lies in the project, and so comes with each side's tree."""
    source, markers = package.get("source", {}), package.get("resolution-markers", ())
    files = [*package.get("wheels", ()), package.get("sdist", {})]
    pin = _locked(package, files, " or ".join(f"({marker})" for marker in markers))
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        folder = re.search(r"subdirectory=[^&]+", address)
        return replace(pin, url=f"git+{address.partition('?')[0]}@{commit}{f'#{folder[0]}' if folder else ''}")
    if "registry" in source:
        return replace(pin, options=_index(source["registry"]))
    return _from_archive(pin, source.get("url") or source.get("path"))


def _from_poetry(package: Mapping[str, Any]) -> Pin | None:
    source, markers = package.get("source", {}), package.get("markers") or package.get("marker") or {}
    by_group = markers.values() if isinstance(markers, dict) else [markers]
    is_everywhere = isinstance(markers, dict) and len(markers) < len(package.get("groups", ()))
    pin = _locked(package, package.get("files", ()), "" if is_everywhere else " or ".join(f"({m})" for m in by_group))
    if source.get("type") == "git":
        folder = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        return replace(pin, url=f"git+{source['url']}@{source['resolved_reference']}{folder}")
    if source.get("type", "legacy") == "legacy":
        return replace(pin, options=_index(source.get("url", _PYPI)))
    return _from_archive(pin, source["url"] if source["type"] != "directory" else None)


def _locked(package: Mapping[str, Any], files: Iterable[Mapping[str, Any]], marker: str) -> Pin:
    hashes = tuple(file["hash"] for file in files if file.get("hash", "").startswith("sha"))
    return Pin(
        canonicalize_name(package["name"]), f"=={package.get('version', 0)}", None, marker or None, hashes=hashes
    )


def _index(place: str) -> tuple[str, ...]:
    """PyPI is left unsaid, so that a mirror which the user has configured serves it."""
    if "://" not in place:
        return "--no-index", f"--find-links '{place}'"
    return () if place.rstrip("/") == _PYPI else (f"--index-url {place}",)


def _from_archive(pin: Pin, place: str | None) -> Pin | None:
    if place is None:
        return None
    if "://" in place:
        return replace(pin, url=place)
    return replace(pin, options=_index(str(PurePosixPath(place).parent)))
