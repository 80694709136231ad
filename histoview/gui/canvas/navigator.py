"""The whole slide in a corner, with the part in view marked. Click or drag in it to go there."""

from dataclasses import replace

import numpy as np
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap
from qtpy.QtWidgets import QWidget

from histoview.gui.canvas.captions import MARGIN
from histoview.gui.canvas.picture import draw_raster
from histoview.gui.canvas.qt_shapes import pen, to_polygon
from histoview.gui.canvas.renderer import Renderer
from histoview.gui.model.view import Viewport
from histoview.gui.workspace import Workspace
from histoview.slides.pyramid import Pyramid

_FRAME = "#0b63f6"


class Navigator(QWidget):
    def __init__(self, workspace: Workspace, renderer: Renderer, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._workspace, self._session, self._renderer, self._canvas = workspace, workspace.session, renderer, canvas
        self._port = Viewport()
        self._picture: QPixmap | None = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click or drag to move around the slide")
        self.setAccessibleName("Navigator")
        self.hide()
        renderer.presented.connect(self._place)
        for signal in (workspace.showing_changed, self._session.overlays.changed, self._session.slide_changed):
            signal.connect(self._forget_picture)

    def _forget_picture(self) -> None:
        self._picture = None
        self._place()

    def _place(self) -> None:
        slide = self._session.slide
        self.setVisible(slide is not None and self._workspace.showing.navigator)
        if slide is None:
            return
        x, y, width, height = slide.bounds
        extent = np.abs(self._renderer.port.turn) @ (width, height)
        zoom = float(np.clip(self._canvas.width() / 5, 110, 220) / extent.max())
        size = (max(round(extent[0] * zoom), 24), max(round(extent[1] * zoom), 24))
        port = replace(self._renderer.port, centre=(x + width / 2, y + height / 2), zoom=zoom, size=size)
        if port != self._port:
            self._port, self._picture = port, None
        self.setGeometry(self._canvas.width() - size[0] - MARGIN, self._canvas.height() - size[1] - MARGIN, *size)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (pyramid := self._session.pyramid) is None:
            return
        if self._picture is None:
            self._picture = self._draw_picture(pyramid)
        corners = self._port.to_screen(self._renderer.port.corners)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for stroke in (pen("white", 3.5), pen(_FRAME, 1.8)):
                painter.setPen(stroke)
                painter.drawPolygon(to_polygon(corners))
                if np.ptp(corners, axis=0).max() < 12:
                    for arm in np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]):
                        painter.drawPolyline(to_polygon(corners.mean(axis=0) + np.outer((8, 15), arm)))
            painter.setPen(pen(QColor(22, 24, 29, 215), 2))
            painter.drawRect(QRectF(self.rect()).adjusted(1, 1, -1, -1))

    def _draw_picture(self, pyramid: Pyramid) -> QPixmap:
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(QColor(*pyramid.slide.background))
        overlays, step = self._session.overlays, pyramid.levels[-1].downsample
        with QPainter(picture) as painter:
            draw_raster(painter, self._port, pyramid.overview, (0, 0), (step, step), smooth=True)
            if (overlay := overlays.current) and not self._workspace.showing.bare:
                style = overlays.style
                if overlay.fine and (ramp := overlays.ramp):  # its patches stand for it here, and it is clear where low
                    style = replace(style, threshold=style.threshold or ramp.low + (ramp.high - ramp.low) / 10)
                pixels = overlay.picture(style)
                painter.setOpacity(overlays.opacity)
                draw_raster(painter, self._port, pixels, overlay.grid.origin, overlay.grid.step, smooth=False)
        return picture

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._session.view.move(self._port.to_slide((event.position().x(), event.position().y())))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()
