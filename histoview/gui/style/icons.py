"""Line icons in the theme's colours, sharp at any screen density."""

from functools import lru_cache
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtSvg import QSvgRenderer

_PACKAGE = Path(__file__).resolve().parents[2]
ICONS = next(path for root in (_PACKAGE, _PACKAGE.parent) if (path := root / "resources" / "icons").is_dir())
"""Inside the package in a wheel, and beside it in a checkout."""


@lru_cache(maxsize=256)
def icon(name: str, colour: str) -> QIcon:
    renderer = QSvgRenderer((ICONS / f"{name}.svg").read_bytes().replace(b"currentColor", colour.encode()))
    drawn = QIcon()
    for size in (16, 20, 32, 40, 64):
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        drawn.addPixmap(pixmap)
        with QPainter(pixmap) as painter:
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationIn)
            painter.fillRect(pixmap.rect(), QColor(0, 0, 0, 80))
        drawn.addPixmap(pixmap, QIcon.Mode.Disabled)
    return drawn


def app_icon() -> QIcon:
    return QIcon(str(ICONS / "histoview.svg"))
