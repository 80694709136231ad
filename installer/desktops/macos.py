"""An application in ~/Applications. It is an AppleScript applet, since Finder sends files as events, not arguments."""

import plistlib
import shutil
import struct
import subprocess
from pathlib import Path

from installer.desktops.desktop import EXTENSIONS, ICON, Desktop, refresh, write

_REGISTER = "/System/Library/Frameworks/CoreServices.framework/Frameworks/LaunchServices.framework/Support/lsregister"
_SCRIPT = """
on run
    showSlides({{}})
end run

on open chosen
    showSlides(chosen)
end open

on showSlides(chosen)
    set commandLine to quoted form of "{command}" & " view"
    repeat with oneFile in chosen
        set commandLine to commandLine & " " & quoted form of POSIX path of oneFile
    end repeat
    do shell script commandLine & " >/dev/null 2>&1 &"
end showSlides
"""


class MacOS(Desktop):
    def __init__(self) -> None:
        home = Path.home()
        program = home / "Library" / "Application Support" / "histoview-program"
        super().__init__(program, home / ".local" / "bin" / "histoview")
        self.application = home / "Applications" / "histoview.app"

    def add(self) -> None:
        self.remove()
        self.link_command()
        self.application.parent.mkdir(exist_ok=True)
        command = str(self.environment.scripts / "histoview").replace("\\", "\\\\").replace('"', '\\"')
        script = _SCRIPT.format(command=command).encode()
        subprocess.run(["osacompile", "-o", self.application], input=script, check=True)
        write(self.application / "Contents" / "Resources" / "histoview.icns", _icns(ICON.read_bytes()))
        self._describe(self.application / "Contents" / "Info.plist")
        refresh("codesign", "--force", "--sign", "-", self.application)  # the edits broke osacompile's signature
        refresh(_REGISTER, "-f", self.application)

    def remove(self) -> None:
        self.unlink_command()
        if self.application.exists():
            refresh(_REGISTER, "-u", self.application)
            shutil.rmtree(self.application)

    def _describe(self, path: Path) -> None:
        slides = {
            "CFBundleTypeName": "Whole-slide image",
            "CFBundleTypeExtensions": list(EXTENSIONS),
            "CFBundleTypeRole": "Viewer",
            "LSHandlerRank": "Alternate",
        }
        description = plistlib.loads(path.read_bytes())
        description.pop("CFBundleIconName", None)  # it would take the place of the icon file
        description |= {"CFBundleIdentifier": "local.histoview", "CFBundleIconFile": "histoview"}
        write(path, plistlib.dumps(description | {"CFBundleDocumentTypes": [slides]}))


def _icns(png: bytes) -> bytes:
    return struct.pack(">4sI4sI", b"icns", len(png) + 16, b"ic08", len(png) + 8) + png
