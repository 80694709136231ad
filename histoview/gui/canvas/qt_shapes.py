"""From arrays to what QPainter draws."""

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QImage, QPen, QPolygonF, QTransform

from histoview.gui.model.view import Viewport


def to_image(pixels: np.ndarray) -> QImage:
    """A copy of uint8 RGB or RGBA pixels."""
    pixels = np.ascontiguousarray(pixels)
    height, width, channels = pixels.shape
    layout = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    return QImage(pixels.data, width, height, width * channels, layout).copy()


def to_polygon(points: np.ndarray) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in points.tolist()])


def to_transform(port: Viewport) -> QTransform:
    """From level-0 pixels to screen points."""
    return QTransform(*port.matrix.T.ravel().tolist())


def pen(colour: QColor | str, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    return QPen(QColor(colour), width, style, Qt.PenCapStyle.SquareCap, Qt.PenJoinStyle.BevelJoin)
