"""The 2-D map of the features. Its dots are set straight into an image, which stays quick as it is zoomed."""

import numpy as np
import shapely
from PIL import ImageColor
from qtpy.QtCore import QPointF, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from qtpy.QtWidgets import QWidget

from histoview.gui.canvas.qt_shapes import pen, to_image, to_polygon
from histoview.gui.panels.sample.colours import group_colour, nth_colour
from histoview.gui.panels.sample.focus import Focus
from histoview.gui.panels.sample.overview import EmbeddingPlot, SampleOverview
from histoview.gui.panels.set_bars import SET_COLOURS
from histoview.gui.style.theme import DARK, SELECTED

COLOURINGS = {"cluster": "By cluster", "set": "By set", "slide": "By slide", "sampled": "By sampled"}
_SAMPLED = {"not sampled": "#5a6170", "sampled": "#ffd23d"}
_BACKGROUND = np.array(ImageColor.getrgb(DARK.canvas))  # in either theme, since the colours are bright ones
_REACH = 8
_MOST_ZOOM = 50.0


def _colouring(overview: SampleOverview, by: str) -> tuple[np.ndarray, list[str], dict[str, str]]:
    """Each dot's place in a list of colours, that list, and a key if it is short."""
    sample, on_map = overview.sample, overview.on_map
    if by == "set":
        return sample.sets[on_map], list(SET_COLOURS.values()), {name: SET_COLOURS[name] for name in "ABC"}
    if by == "sampled":
        return sample.sampled[on_map].astype(int), list(_SAMPLED.values()), _SAMPLED
    if by == "slide":
        return overview.slides_of(on_map), [nth_colour(number) for number in range(len(sample.slides))], {}
    return overview.groups.of[on_map], [group_colour(name) for name in overview.groups.names], {}


def _pixels(colours: np.ndarray) -> np.ndarray:
    """RGB rows as opaque RGBA words."""
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8).view(np.uint32)[:, 0]


class FeatureMap(QWidget):
    """A drag lassoes patches, and a click emits `picked` with one's position. What is out of focus fades."""

    picked = Signal(int)

    def __init__(self, focus: Focus) -> None:
        super().__init__()
        self._focus, self._by = focus, "cluster"
        self._projection: EmbeddingPlot | None = None
        self._unit, self._colours, self._order = np.empty((0, 2)), np.empty(0, np.uint32), np.empty(0, int)
        self._key: dict[str, str] = {}
        self._centre, self._zoom = np.full(2, 0.5), 1.0
        self._lasso: list[np.ndarray] = []
        self._last = np.zeros(2)
        self._marked: int | None = None
        self.setMinimumSize(200, 130)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName("Map of the features")
        focus.changed.connect(self._recolour)
        self._recolour()

    def sizeHint(self) -> QSize:
        return QSize(300, 200)

    def colour_by(self, by: str) -> None:
        self._by = by
        self._recolour()

    def mark(self, position: int) -> None:
        """Ring a patch, if it is one of those on the map."""
        self._marked = position
        self.update()

    def places(self) -> np.ndarray:
        """Where each of the overview's `on_map` is in the widget."""
        return ((self._unit - self._centre) * self._zoom + 0.5) * self._extent

    def paintEvent(self, event: QPaintEvent) -> None:
        overview, places = self._focus.overview, self.places()
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), to_image(self._picture(places)))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(pen(SELECTED, 1.5))
            if self._lasso:
                painter.drawPolygon(to_polygon(np.array(self._lasso)))
            for x, y in places[overview.on_map == self._marked].tolist() if overview else ():
                painter.drawEllipse(QPointF(x, y), 6, 6)
            left = 0.0
            for name, colour in self._key.items():
                box = QRectF(
                    left, 0, self.fontMetrics().horizontalAdvance(f"● {name}") + 10, self.fontMetrics().height()
                )
                painter.fillRect(box, QColor(DARK.canvas))
                painter.setPen(QColor(colour).lighter(125))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"● {name}")
                left = box.right()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = _place(event)
        self._lasso = [self._last] if event.button() == Qt.MouseButton.LeftButton else []

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = _place(event)
        if self._lasso:
            self._lasso.append(place)
        else:
            self._look_at(self._centre - (place - self._last) / self._extent / self._zoom)
        self._last = place
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        lasso, self._lasso, overview, places = np.array(self._lasso), [], self._focus.overview, self.places()
        if not (overview and len(lasso)):
            return
        if np.ptp(lasso, axis=0).max() > _REACH / 2:
            area = shapely.Polygon(lasso).buffer(0) if len(lasso) > 2 else shapely.Polygon()
            if area.area < np.ptp(lasso, axis=0).prod() / 8:  # a straight drag means a box
                area = shapely.box(*lasso[0], *lasso[-1])
            shapely.prepare(area)
            self._focus.choose(region=overview.on_map[shapely.contains_xy(area, *places.T)])
        elif (away := np.hypot(*(places - lasso[0]).T)).min() <= _REACH:
            self.picked.emit(int(overview.on_map[away.argmin()]))
        else:
            self._focus.choose()
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        offset, before = _place(event) / self._extent - 0.5, self._zoom
        self._zoom = min(max(before * 1.3 ** (event.angleDelta().y() / 120), 1.0), _MOST_ZOOM)
        self._look_at(self._centre + offset * (1 / before - 1 / self._zoom))
        self.update()

    @property
    def _extent(self) -> np.ndarray:
        return np.array([self.width(), self.height()])

    def _look_at(self, centre: np.ndarray) -> None:
        self._centre = centre.clip(0.5 / self._zoom, 1 - 0.5 / self._zoom)

    def _recolour(self) -> None:
        if (overview := self._focus.overview) is None:
            self._unit, self._order = np.empty((0, 2)), np.empty(0, int)
            self.update()
            return
        if overview.projection is not self._projection:
            self._projection, self._centre, self._zoom, self._marked = overview.projection, np.full(2, 0.5), 1.0, None
        low, high = overview.points.min(axis=0), overview.points.max(axis=0)
        self._unit = (overview.points - (low + high) / 2) / (high - low + 1e-9) * 0.94 + 0.5
        numbers, colours, self._key = _colouring(overview, self._by)
        table = np.array([ImageColor.getrgb(colour) for colour in colours])
        held = self._focus.holds(overview, overview.on_map)
        self._colours = np.where(held, _pixels(table)[numbers], _pixels(table * 0.2 + _BACKGROUND * 0.8)[numbers])
        self._order = np.argsort(held + np.random.default_rng(0).random(len(held)))
        self.update()

    def _picture(self, places: np.ndarray) -> np.ndarray:
        scale = self.devicePixelRatioF()
        width, height = np.ceil(self._extent * scale).astype(int)
        crowded = len(places) / self._zoom**2 > self._extent.prod() / 40
        dot = round((2 if crowded else 3 if self._zoom < 4 else 5) * scale)
        corners = (places[self._order] * scale - dot / 2).astype(int)
        seen = ((corners >= 0) & (corners <= (width - dot, height - dot))).all(axis=1)
        square = (np.arange(dot)[:, None] * width + np.arange(dot)).ravel()
        picture = np.full(width * height, _pixels(_BACKGROUND[None])[0])
        picture[(corners[seen] @ (1, width))[:, None] + square] = self._colours[self._order[seen], None]
        return picture.view(np.uint8).reshape(height, width, 4)


def _place(event: QMouseEvent | QWheelEvent) -> np.ndarray:
    return np.array([event.position().x(), event.position().y()])
