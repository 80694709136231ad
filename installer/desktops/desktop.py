"""What the three systems have in common."""

import shutil
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from installer.environment import ROOT, Environment, Word, say

ICON = ROOT / "resources" / "desktop" / "histoview.png"
"""256 pixels square."""
SUMMARY = "View and analyse whole-slide images"
SCANNER_EXTENSIONS = ("avs", "bif", "czi", "mrxs", "ndpi", "qptiff", "scn", "svs", "svslide", "vms", "vmu")
EXTENSIONS = (*SCANNER_EXTENSIONS, "dcm", "tif", "tiff")


class Desktop(ABC):
    """`program` holds the environment and a copy of the installer, apart from the folders that hold the user's work."""

    def __init__(self, program: Path, command: Path) -> None:
        self.program, self.command = program, command
        self.environment = Environment(program / "environment")
        self.installer = program / "installer" / "run.py"

    @abstractmethod
    def add(self) -> None:
        """Add the command, the menu entry and "Open with"."""

    @abstractmethod
    def remove(self) -> None:
        """Undo as much of `add` as was done."""

    def link_command(self) -> None:
        self.unlink_command()
        if self.command.exists() or self.command.is_symlink():
            say(f"{self.command} belongs to another installation, and was left alone.")
            self.command = self.environment.scripts / "histoview"
            return
        self.command.parent.mkdir(parents=True, exist_ok=True)
        self.command.symlink_to(self.environment.scripts / "histoview")

    def unlink_command(self) -> None:
        if self.command.is_symlink() and self.command.readlink().is_relative_to(self.program):
            self.command.unlink()


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def refresh(tool: str, *words: Word) -> None:
    """Tell the desktop of a change. Without the tool, it notices at the next login."""
    if shutil.which(tool):
        subprocess.run([tool, *words], capture_output=True)
