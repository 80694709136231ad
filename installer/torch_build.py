"""The torch build that suits the machine, from PyTorch's own index, which uv knows how to find."""

import os
import re
import shutil
import sys
from pathlib import Path

from installer.environment import PINS, Environment, say

_PROBE_SECONDS = 20


def install_torch(environment: Environment) -> None:
    """Put a better build than pip's default in place, if there is one. Otherwise pip installs its own later."""
    if _current(environment):
        return
    backend = os.environ.get("HISTOVIEW_TORCH") or (
        "default" if _site_chooses(environment) else best_backend(sys.platform, _has_nvidia_driver())
    )
    if backend == "default" or not environment.pip("install", "--quiet", "--constraint", PINS, "uv"):
        return
    command = ["-m", "uv", "pip", "install", "--no-cache", "--python", str(environment.python)]
    command += ["--torch-backend", backend, *_pinned()]
    if environment.ask(*command, "--dry-run", "--no-deps", timeout=_PROBE_SECONDS) is not None:
        say(f"Installing torch's {backend} build.")
        environment.run(*command)


def best_backend(system: str, nvidia: bool) -> str:
    """pip's default is 3 GB of the newest CUDA on Linux, CPU-only on Windows, and right on macOS."""
    if nvidia and system != "darwin":
        return "auto"  # the newest CUDA that the driver runs
    return "cpu" if system == "linux" else "default"


def _pinned() -> list[str]:
    return re.findall(r"^torch(?:vision)?==\S+", PINS.read_text(encoding="utf-8"), re.MULTILINE)


def _current(environment: Environment) -> bool:
    found = environment.ask("-c", "from importlib.metadata import version; print(version('torch'))") or ""
    return f"torch=={found.partition('+')[0]}" in _pinned()


def _site_chooses(environment: Environment) -> bool:
    """Whoever has pointed pip at a mirror or a folder wants packages from there alone."""
    settings = environment.ask("-m", "pip", "config", "list") or ""
    return bool(re.search(r"\.(index-url|extra-index-url|find-links|no-index)=", settings))


def _has_nvidia_driver() -> bool:
    return bool(shutil.which("nvidia-smi")) or Path("/proc/driver/nvidia/version").exists()
