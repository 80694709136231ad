"""What the window needs from the system, checked without Qt, which aborts the process when something is missing."""

import ctypes
import os
import shutil
import sys

LIBRARIES = {
    "libdbus-1.so.3": "libdbus-1-3",
    "libEGL.so.1": "libegl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
"""What Qt's wheel expects Linux to provide, and the Debian package of each."""


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))


def library_advice() -> str:
    """The missing Linux libraries and the command that installs them, or nothing if none is missing."""
    missing = [name for name in LIBRARIES if not _loads(name)] if sys.platform == "linux" else []
    if not missing:
        return ""
    return f"The window needs system libraries that are missing: {', '.join(missing)}. {_how_to_install(missing)}"


def _how_to_install(missing: list[str]) -> str:
    if shutil.which("apt-get"):
        return f"Install them with: sudo apt-get install {' '.join(LIBRARIES[name] for name in missing)}"
    if manager := next(filter(shutil.which, ("dnf", "zypper")), None):
        provided = " ".join(f"'{name}()(64bit)'" for name in missing)
        return f"Install them with: sudo {manager} install {provided}"
    return "Install the packages that provide them."


def _loads(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True
