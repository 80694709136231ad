"""A screen for windows to open on."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager


def needs_xvfb():
    return sys.platform == "linux" and not os.environ.get("DISPLAY")


def has_screen():
    return not needs_xvfb() or shutil.which("Xvfb") is not None


@contextmanager
def screen():
    """The user's screen or, on Linux without one, a private Xvfb that ends with this process."""
    if not needs_xvfb():
        yield
        return
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        try:
            yield
        finally:
            del os.environ["DISPLAY"]
            server.terminate()
