"""The table of settings, collected from the fields of `Options`, `Rule` and `Settings`.

The flags, the settings file, the Action's inputs, the keywords of `regress.compare`, the guards on a pull request and
the Reproduce line all come from it. To add a setting, add such a field and run `make generate`, which writes both
action files and the manual's tables.

Every `--help` imports this module, so it must import nothing heavy.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from regress.model.entry import Setting, settings_of
from regress.model.options import Options
from regress.model.settings import Rule, Settings

SETTINGS: Final[Mapping[str, Setting]] = {
    setting.name: setting for kind in (Options, Rule, Settings) for setting in settings_of(kind)
}


def settings_named(*names: str) -> list[Setting]:
    """The settings with these names or in these groups, in the table's order."""
    return [setting for setting in SETTINGS.values() if setting.name in names or setting.group in names]
