"""A freedesktop.org menu entry, icon and file type."""

import os
import re
from pathlib import Path

from installer.desktops.desktop import ICON, SCANNER_EXTENSIONS, SUMMARY, Desktop, refresh, write

_TYPE = "application/x-whole-slide-image"


class Linux(Desktop):
    def __init__(self) -> None:
        self._data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
        super().__init__(self._data / "histoview-program", Path.home() / ".local" / "bin" / "histoview")

    def add(self) -> None:
        for path, content in self._files().items():
            write(path, content)
        self.link_command()
        self._refresh()

    def remove(self) -> None:
        for path in self._files():
            path.unlink(missing_ok=True)
        self.unlink_command()
        self._refresh()

    def _files(self) -> dict[Path, bytes]:
        entry = [
            "[Desktop Entry]",
            "Type=Application",
            "Name=histoview",
            f"Comment={SUMMARY}",
            f"Exec={_quoted(self.environment.scripts / 'histoview')} view %F",
            "Icon=histoview",
            "Terminal=false",
            "Categories=Science;MedicalSoftware;",
            f"MimeType={_TYPE};image/tiff;application/dicom;",
            "StartupWMClass=histoview",
        ]
        file_type = [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">',
            f'  <mime-type type="{_TYPE}">',
            "    <comment>Whole-slide image</comment>",
            *(f'    <glob pattern="*.{extension}"/>' for extension in SCANNER_EXTENSIONS),
            "  </mime-type>",
            "</mime-info>",
        ]
        return {
            self._data / "applications" / "histoview.desktop": "\n".join([*entry, ""]).encode(),
            self._data / "mime" / "packages" / "histoview.xml": "\n".join([*file_type, ""]).encode(),
            self._data / "icons" / "hicolor" / "256x256" / "apps" / "histoview.png": ICON.read_bytes(),
        }

    def _refresh(self) -> None:
        refresh("update-mime-database", self._data / "mime")
        refresh("update-desktop-database", self._data / "applications")


def _quoted(path: Path) -> str:
    """An argument of Exec, which is unescaped twice: as a string, and then as a command line."""
    argument = re.sub(r'(["`$\\])', r"\\\1", str(path))
    return '"' + argument.replace("\\", "\\\\").replace("%", "%%") + '"'
