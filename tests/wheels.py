"""Tiny packages with scripted costs, and environments that hold them. No test of them needs a network."""

import subprocess
import sys
import venv
import zipfile
from pathlib import Path


def wheel(folder, name, version, cost=0.001, needs=(), module=None):
    """Its module has `COST`."""
    folder.mkdir(parents=True, exist_ok=True)
    info, path = f"{name}-{version}.dist-info", folder / f"{name}-{version}-py3-none-any.whl"
    requires = "".join(f"Requires-Dist: {each}\n" for each in needs)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", module or f"COST = {cost}\n")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "".join(f"{each},,\n" for each in [*archive.namelist(), f"{info}/RECORD"]))
    return path


def environment(folder, *wheels):
    """The interpreter of a new virtual environment with these wheels."""
    venv.create(folder, symlinks=True)
    for each in wheels:
        zipfile.ZipFile(each).extractall(site_of(folder))
    return folder / "bin" / "python"


def site_of(folder):
    return Path(folder, "lib", f"python{sys.version_info.major}.{sys.version_info.minor}", "site-packages")


def cost_under(python, module):
    code = f"import {module}; print({module}.COST)"
    return float(subprocess.run([python, "-c", code], check=True, capture_output=True).stdout)
