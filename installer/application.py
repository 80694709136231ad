"""Installing, updating and removing histoview for one user. Nothing here touches what the user made."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from installer import bundle
from installer.desktops.desktop import Desktop
from installer.desktops.linux import Linux
from installer.desktops.macos import MacOS
from installer.desktops.windows import Windows
from installer.environment import ROOT, Environment, SetupError, copy_installer, say
from installer.torch_build import install_torch

_SOURCE = "source.txt"


def install(source: str | None = None) -> None:
    """Install histoview for this user, with a command, a desktop entry and "Open with"."""
    desktop = for_this_user()
    source = source or _own_source(desktop)
    if Path(source).exists():
        source = str(Path(source).resolve())
    elif not source.startswith("git+"):
        raise SetupError(f"{source} does not exist. Run `install` from a checkout or a bundle, or give --from.")
    say(f"Installing histoview from {source} into {desktop.program}. This takes a few minutes.")
    if desktop.program.resolve() != ROOT:
        copy_installer(desktop.program)
    environment = desktop.environment
    environment.create()
    if bundle.is_bundle(Path(source)):
        bundle.install_from(Path(source), environment)
    else:
        install_torch(environment)
        environment.install(source)
        if source.endswith(".whl"):
            environment.replace(source)
    (desktop.program / _SOURCE).write_text(source, encoding="utf-8")
    desktop.add()
    _welcome(desktop, environment)


def update() -> int:
    """Install again from the same source, after pulling it if it is a git checkout."""
    source = _recorded_source(for_this_user())
    git = ["git", "-C", source]
    if Path(source, ".git").exists() and subprocess.check_output([*git, "remote"]):
        subprocess.run([*git, "pull", "--ff-only"], check=True)
    newest = Path(source) if Path(source, "installer", "run.py").exists() else ROOT  # it holds the pins
    return subprocess.run([sys.executable, newest / "installer" / "run.py", "install", "--from", source]).returncode


def uninstall() -> None:
    """Remove the program. Studies, saved outlines, weights and settings stay."""
    desktop = for_this_user()
    if not desktop.installer.exists():
        raise _not_installed(desktop)
    desktop.remove()
    shutil.rmtree(desktop.program)
    say("histoview is removed. Your studies, saved outlines, weights and settings are where they were.")


def for_this_user() -> Desktop:
    return {"darwin": MacOS, "win32": Windows}.get(sys.platform, Linux)()


def _own_source(desktop: Desktop) -> str:
    return _recorded_source(desktop) if desktop.program.resolve() == ROOT else str(ROOT)


def _recorded_source(desktop: Desktop) -> str:
    if not (desktop.program / _SOURCE).exists():
        raise _not_installed(desktop)
    return (desktop.program / _SOURCE).read_text(encoding="utf-8")


def _not_installed(desktop: Desktop) -> SetupError:
    return SetupError(f"histoview is not installed in {desktop.program}.")


def _welcome(desktop: Desktop, environment: Environment) -> None:
    environment.run("-I", "-m", "histoview", "doctor")
    on_path = desktop.command.parent in map(Path, os.get_exec_path())
    say(f"\nInstalled. Open histoview from your applications, or run: {'histoview' if on_path else desktop.command}")
    say(f'To update or remove it: "{sys.executable}" "{desktop.installer}" update (or uninstall)')
