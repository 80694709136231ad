"""What the window remembers. It is histoview's own file: napari's settings are never touched."""

import getpass
from pathlib import Path

from qtpy.QtCore import QSettings

from histoview.encoders.compute import DEFAULT, Compute
from histoview.errors import HistoviewError
from histoview.files import user_folder

_MOST_RECENT = 8


def preferences() -> QSettings:
    return QSettings(str(user_folder("config") / "window.ini"), QSettings.Format.IniFormat)


def recent() -> list[Path]:
    stored = preferences()
    return [Path(str(path)) for place in range(_MOST_RECENT) if (path := stored.value(f"recent/{place}"))]


def set_recent(paths: list[Path]) -> None:
    stored = preferences()
    stored.remove("recent")
    for place, path in enumerate(list(dict.fromkeys(path.absolute() for path in paths))[:_MOST_RECENT]):
        stored.setValue(f"recent/{place}", str(path))


def reviewer() -> str:
    """The name last given in signing off a slide, or else the user's login."""
    return str(preferences().value("reviewer") or getpass.getuser())


def stored_compute() -> Compute:
    stored = preferences()
    try:
        return Compute(str(stored.value("device", "auto")), scheduler=str(stored.value("scheduler", "")) or None)
    except HistoviewError:
        return DEFAULT


def store_compute(compute: Compute) -> None:
    stored = preferences()
    stored.setValue("device", compute.device)
    stored.setValue("scheduler", compute.scheduler or "")
