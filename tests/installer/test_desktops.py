"""Each system's files, written into a temporary home. The tools and registry of macOS and Windows are stand-ins."""

import configparser
import plistlib
import shlex
import subprocess
import sys
from contextlib import nullcontext
from xml.etree import ElementTree

import pytest
from PIL import Image

from histoview.slides.discovery import SCANNER_SUFFIXES
from installer.desktops.desktop import SCANNER_EXTENSIONS, write
from installer.desktops.linux import Linux
from installer.desktops.macos import MacOS
from installer.desktops.windows import Windows

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")


def files_in(home):
    return [path for path in home.rglob("*") if not path.is_dir()]


def pixels_of(icon):
    with Image.open(icon) as image:
        return image.convert("RGBA").size


class Registry:
    HKEY_CURRENT_USER, REG_SZ, KEY_SET_VALUE = "user", 1, 2

    def __init__(self):
        self.keys = {}

    def CreateKey(self, root, key):
        return nullcontext(self.keys.setdefault(key, {}))

    def OpenKey(self, root, key, reserved, access):
        return nullcontext(self.keys[key])

    def SetValueEx(self, values, name, reserved, kind, value):
        values[name] = value

    def DeleteValue(self, values, name):
        del values[name]

    def DeleteKey(self, root, key):
        assert not any(other.startswith(key + "\\") for other in self.keys), "Windows deletes only leaves"
        del self.keys[key]


def test_open_with_covers_every_scanner_format():
    assert {f".{extension}" for extension in SCANNER_EXTENSIONS} >= SCANNER_SUFFIXES


@needs_links
def test_linux(user):
    desktop, data = Linux(), user / ".local/share"
    desktop.add()
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(data / "applications/histoview.desktop", encoding="utf-8")
    entry = parser["Desktop Entry"]
    command = entry["Exec"].replace("\\\\", "\\").replace("%%", "%").replace("\\$", "$")
    assert shlex.split(command) == [str(desktop.command.readlink()), "view", "%F"]
    file_type = ElementTree.parse(data / "mime/packages/histoview.xml").getroot()[0]
    assert file_type.get("type") in entry["MimeType"].split(";")
    assert "*.svs" in [child.get("pattern") for child in file_type]
    assert pixels_of(data / f"icons/hicolor/256x256/apps/{entry['Icon']}.png") == (256, 256)
    desktop.remove()
    assert not files_in(user)


@needs_links
def test_another_installations_command_is_left_alone(user):
    write(user / ".local/bin/histoview", b"theirs")
    Linux().add()
    Linux().remove()
    assert (user / ".local/bin/histoview").read_bytes() == b"theirs"


@needs_links
def test_macos(user, monkeypatch):
    def osacompile(command, input, check):
        write(command[2] / "Contents/script", input)
        write(command[2] / "Contents/Info.plist", plistlib.dumps({"CFBundleExecutable": "droplet"}))

    monkeypatch.setattr(subprocess, "run", osacompile)
    desktop, contents = MacOS(), user / "Applications/histoview.app/Contents"
    desktop.add()
    description = plistlib.loads((contents / "Info.plist").read_bytes())
    assert description["CFBundleExecutable"] == "droplet"
    assert "svs" in description["CFBundleDocumentTypes"][0]["CFBundleTypeExtensions"]
    assert f'quoted form of "{desktop.command.readlink()}"' in (contents / "script").read_text(encoding="utf-8")
    assert pixels_of(contents / f"Resources/{description['CFBundleIconFile']}.icns") == (256, 256)
    desktop.remove()
    assert not files_in(user)


def test_windows(user, monkeypatch):
    registry, open_with = Registry(), r"Software\Classes\.svs\OpenWithProgids"
    registry.keys[open_with] = {"another.viewer": ""}
    monkeypatch.setitem(sys.modules, "winreg", registry)
    desktop = Windows()
    monkeypatch.setattr(subprocess, "run", lambda _, env, check: write(user / env["LINK"], env["TARGET"].encode()))
    desktop.add()
    python = desktop.shortcut.read_text(encoding="utf-8")
    assert registry.keys[open_with].keys() == {"another.viewer", "histoview.slide"}
    command = registry.keys[r"Software\Classes\histoview.slide\shell\open\command"][""]
    assert command == f'"{python}" -I -m histoview view "%1"'
    assert pixels_of(desktop.program / "histoview.ico") == (256, 256)
    desktop.remove()
    assert {key: values for key, values in registry.keys.items() if values} == {open_with: {"another.viewer": ""}}
    assert files_in(user) == [desktop.program / "histoview.ico"]
