"""A private Python environment, filled with the tested versions."""

import os
import shutil
import subprocess
import sys
import venv
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PINS = ROOT / "installer" / "constraints.txt"
# Packages are compiled on first import. If that were never kept, every worker would take many seconds to start.
_NOT_INHERITED = ("PYTHONHOME", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")

Word = str | Path


class SetupError(Exception):
    """Its text tells the user what went wrong and what to do."""


def say(text: str) -> None:
    """On standard error, which leaves standard output to the program that is run."""
    print(text, file=sys.stderr, flush=True)


def copy_installer(target: Path) -> None:
    """Make `target` able to install and uninstall without the checkout."""
    for part in ("installer", "resources/desktop"):
        shutil.copytree(ROOT / part, target / part, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)


@dataclass(frozen=True)
class Environment:
    folder: Path

    @property
    def scripts(self) -> Path:
        return self.folder / ("Scripts" if sys.platform == "win32" else "bin")

    @property
    def python(self) -> Path:
        return self.scripts / ("python.exe" if sys.platform == "win32" else "python")

    def create(self) -> None:
        """Make it, unless a working one is there."""
        if self.ask("-m", "pip", "--version"):
            return
        has_installer = find_spec("ensurepip") is not None  # Debian and Ubuntu package it apart from Python
        venv.create(self.folder, clear=True, symlinks=os.name != "nt", with_pip=has_installer)
        if not has_installer:
            borrowed = [sys.executable, "-m", "pip", "--python", str(self.python), "install", "pip"]
            if subprocess.run(borrowed, capture_output=True).returncode:
                package = f"python3.{sys.version_info.minor}-venv"
                raise SetupError(f"This Python cannot make environments. Run: sudo apt-get install {package}")

    def run(self, *words: Word, cwd: Path | None = None) -> int:
        """Run its Python on the user's terminal."""
        return subprocess.run([self.python, *words], cwd=cwd, env=self._variables()).returncode

    def ask(self, *words: Word, timeout: float | None = None) -> str | None:
        """What its Python prints, or None if it fails."""
        try:
            command: list[Word] = [self.python, "-I", "-X", "utf8", *words]
            done = subprocess.run(command, env=self._variables(), capture_output=True, timeout=timeout)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if done.returncode else done.stdout.decode(errors="replace").strip()

    def pip(self, *words: Word) -> bool:
        command: list[Word] = [self.python, "-I", "-m", "pip", "--disable-pip-version-check", *words]
        return not subprocess.run(command, env=self._variables(), stdout=sys.stderr).returncode

    def pip_pinned(self, *words: Word) -> None:
        """With the tested versions or, where this Python or platform lacks one of them, the newest that fit."""
        words = (*words, "--only-binary=:all:", *(() if sys.stderr.isatty() else ("--quiet",)))
        if self.pip(*words, "--constraint", PINS):
            return
        say("The tested versions could not be installed here. Trying the newest ones that fit.")
        if not self.pip(*words):
            raise SetupError(
                "pip could not get the packages; its message is above. histoview needs 64-bit Linux or Windows, "
                "or a Mac with Apple silicon, 7 GB of free disk, and a network or an offline bundle."
            )

    def install(self, *words: Word) -> None:
        self.pip_pinned("install", "--no-compile", *words)  # most of torch and SciPy is never imported

    def replace(self, wheel: Word) -> None:
        """pip leaves a package alone if a wheel has the version that is installed, whatever else changed."""
        if not self.pip("install", "--quiet", "--no-index", "--no-deps", "--force-reinstall", wheel):
            raise SetupError(f"pip could not install {wheel}; its message is above.")

    def library_advice(self) -> str:
        return self.ask("-c", "from histoview.gui import system; print(system.library_advice())") or ""

    def has_screen(self) -> bool:
        return self.ask("-c", "from histoview.gui import system; print(system.has_screen())") == "True"

    def _variables(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        return kept | {"PATH": os.pathsep.join([str(self.scripts), *os.get_exec_path()])}
