"""A Start menu shortcut, "Open with", and an entry in Installed apps, all in the user's own part of the registry."""

import importlib
import os
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from installer.desktops.desktop import EXTENSIONS, ICON, SUMMARY, Desktop, write

_CLASSES = r"Software\Classes"
_KIND = "histoview.slide"
_UNINSTALL = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\histoview"
_OPEN = "-I -m histoview view"
_MAKE_SHORTCUT = (  # paths arrive as variables, so that none needs quoting
    "$s = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK); $s.TargetPath = $env:TARGET; "
    f"$s.Arguments = '{_OPEN}'; $s.IconLocation = $env:ICON; $s.Description = '{SUMMARY}'; $s.Save()"
)


class Windows(Desktop):
    def __init__(self) -> None:
        local = Path(os.environ["LOCALAPPDATA"])
        on_path = local / "Microsoft" / "WindowsApps"
        super().__init__(local / "Programs" / "histoview", on_path / "histoview.cmd")
        self.shortcut = Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs", "histoview.lnk")
        self._icon = self.program / "histoview.ico"
        self._without_console = self.environment.scripts / "pythonw.exe"
        self._registry = importlib.import_module("winreg")

    def add(self) -> None:
        write(self._icon, _ico(ICON.read_bytes()))
        write(self.command, b'@"%LOCALAPPDATA%\\Programs\\histoview\\environment\\Scripts\\histoview.exe" %*\r\n')
        self.shortcut.parent.mkdir(parents=True, exist_ok=True)
        paths = {"LINK": str(self.shortcut), "TARGET": str(self._without_console), "ICON": str(self._icon)}
        subprocess.run(["powershell", "-NoProfile", "-Command", _MAKE_SHORTCUT], env=os.environ | paths, check=True)
        registry = self._registry
        for key, values in (self._own_keys() | {key: {_KIND: ""} for key in _open_with_keys()}).items():
            with registry.CreateKey(registry.HKEY_CURRENT_USER, key) as opened:
                for name, value in values.items():
                    registry.SetValueEx(opened, name, 0, registry.REG_SZ, value)

    def remove(self) -> None:
        self.command.unlink(missing_ok=True)
        self.shortcut.unlink(missing_ok=True)
        registry, user = self._registry, self._registry.HKEY_CURRENT_USER
        for key in _open_with_keys():
            with suppress(FileNotFoundError), registry.OpenKey(user, key, 0, registry.KEY_SET_VALUE) as opened:
                registry.DeleteValue(opened, _KIND)
        for key in reversed(self._own_keys()):
            with suppress(FileNotFoundError):
                registry.DeleteKey(user, key)

    def _own_keys(self) -> dict[str, dict[str, str]]:
        """Parents first."""
        kind = rf"{_CLASSES}\{_KIND}"
        return {
            kind: {"": "Whole-slide image"},
            rf"{kind}\Application": {"ApplicationName": "histoview", "ApplicationIcon": str(self._icon)},
            rf"{kind}\DefaultIcon": {"": str(self._icon)},
            rf"{kind}\shell": {},
            rf"{kind}\shell\open": {"FriendlyAppName": "histoview"},
            rf"{kind}\shell\open\command": {"": f'"{self._without_console}" {_OPEN} "%1"'},
            _UNINSTALL: {
                "DisplayName": "histoview",
                "DisplayIcon": str(self._icon),
                "UninstallString": f'"{sys.executable}" "{self.installer}" uninstall',
            },
        }


def _open_with_keys() -> list[str]:
    return [rf"{_CLASSES}\.{extension}\OpenWithProgids" for extension in EXTENSIONS]


def _ico(png: bytes) -> bytes:
    return struct.pack("<3H4B2H2I", 0, 1, 1, 0, 0, 0, 0, 1, 32, len(png), 22) + png
