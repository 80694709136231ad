"""Asking OpenGL what it is, in a child process: a bad driver or display makes Qt abort the process that asks."""

import json
import subprocess
import sys
from dataclasses import dataclass

from histoview.errors import HistoviewError

_GL_RENDERER, _GL_VERSION = 0x1F01, 0x1F02
_SOFTWARE = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class OpenGL:
    renderer: str
    version: str

    @property
    def in_software(self) -> bool:
        return any(name in self.renderer.lower() for name in _SOFTWARE)


def probe() -> OpenGL:
    try:
        done = subprocess.run([sys.executable, "-m", __name__], capture_output=True, timeout=_PATIENCE_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise HistoviewError("The graphics driver did not answer.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["Qt stopped without a message."]
        raise HistoviewError(said[-1] if said[0].startswith("Traceback") else said[0])
    return OpenGL(*json.loads(done.stdout.splitlines()[-1]))


def _describe() -> None:
    from qtpy.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

    application = QGuiApplication(["histoview"])
    surface, context = QOffscreenSurface(), QOpenGLContext(application)
    surface.create()
    if not (context.create() and context.makeCurrent(surface)) or context.format().version() < (2, 0):
        sys.exit("There is no OpenGL 2 or newer.")
    print(json.dumps([context.functions().glGetString(name) for name in (_GL_RENDERER, _GL_VERSION)]))


if __name__ == "__main__":
    _describe()
