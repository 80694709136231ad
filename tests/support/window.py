"""Driving the real window with the mouse and keys, and making what it shows."""

import numpy as np
from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent, QImage, QKeySequence, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from histoview.slides.grid import Grid
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.prediction.result_folder import keep_result
from tests.support.slides import write_slide

LEFT = Qt.MouseButton.LeftButton
GLASS, INK = (240, 240, 240), (200, 0, 0)
MARK = (768, 512, 1024, 768)
"""The red square of a marked slide, which is cell 19 of GRID."""
GRID = Grid.covering((0, 0, 2048, 1536), (256.0, 256.0))


def marked_slide(path, mpp=0.5):
    pixels = np.full((1536, 2048, 3), GLASS, np.uint8)
    pixels[MARK[1] : MARK[3], MARK[0] : MARK[2]] = INK
    return write_slide(path, pixels, mpp, downsamples=(1, 4), compression="zlib")


def write_result(folder, slide, scores, status="ok", grid=GRID):
    """`scores` maps cells to probabilities."""
    values = np.float32(list(scores.values()))
    fields = {"name": slide.stem, "path": slide, "status": status, "probability": float(np.nanmax(values))}
    keep_result(
        folder,
        SlideResult(**fields, kind="detector", grid=grid, cells=np.array(list(scores)), maps={"probability": values}),
    )
    return folder


def as_array(image):
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)


def extent_of(mask):
    """(left, top, right, bottom) of the true pixels."""
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


class Driver:
    """Points given to the mouse are level-0 pixels of the slide."""

    def __init__(self, qtbot):
        from histoview.gui.app import start

        self.qtbot, self.window = qtbot, start()
        self.workspace, self.canvas = self.window.workspace, self.window.canvas.widget
        self.session = self.workspace.session
        self.view, self.editor = self.session.view, self.session.editor
        self.messages = []
        self.workspace.messages.posted.connect(self.messages.append)
        self.window.resize(1366, 720)
        self.focus()

    def focus(self):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)

    def close(self):
        if self.window is not None:
            self.workspace.jobs.close()
            self.window.close()
            self.window.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.window = None

    def until(self, condition, seconds=30):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=seconds * 1000)

    def settle(self):
        """Wait for all background work and a sharp picture. Twice, as the last answer may move or paint a widget."""

        def quiet():
            QApplication.processEvents()
            return self.workspace.runner.idle and (self.window.canvas.renderer.sharp or not self.session.slide)

        self.until(lambda: quiet() and quiet())

    def open(self, *paths, results=None):
        self.session.open(paths, results)
        self.settle()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        copy, no_keys = Qt.DropAction.CopyAction, Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(QDropEvent(QPointF(), copy, data, LEFT, no_keys))
        self.settle()

    def take_error(self):
        errors = [message for message in self.messages if message.is_error]
        self.messages[:] = [message for message in self.messages if not message.is_error]
        assert len(errors) == 1
        return errors[0]

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(self.window.windowHandle(), QKeySequence(key))
            self.settle()

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)

    def at(self, point):
        return QPoint(*np.rint(self.view.port.to_screen(point)).astype(int).tolist())

    def hover(self, point):
        QTest.mouseMove(self.window.windowHandle(), self.canvas.mapTo(self.window, self.at(point)))

    def click(self, *points):
        for point in points:
            QTest.mouseClick(self.canvas, LEFT, pos=self.at(point))
        self.settle()

    def double_click(self, point):
        self.click(point)
        QTest.mouseDClick(self.canvas, LEFT, pos=self.at(point))
        self.settle()

    def drag(self, *points, button=LEFT):
        first, *rest = [self.at(point) for point in points]
        QTest.mousePress(self.canvas, button, pos=first)
        for place in rest:
            QTest.mouseMove(self.canvas, place)
        QTest.mouseRelease(self.canvas, button, pos=rest[-1])
        self.settle()

    def scroll(self, point, notches):
        place, none = QPointF(self.at(point)), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
        turn = QPoint(0, 120 * notches)
        QApplication.sendEvent(
            self.canvas, QWheelEvent(place, place, QPoint(), turn, *none, Qt.ScrollPhase.NoScrollPhase, False)
        )
        self.settle()

    def screenshot(self):
        """The canvas with all that is drawn over it."""
        self.settle()
        return as_array(self.canvas.grab().toImage())

    def colour_at(self, point):
        picture, place = self.screenshot(), self.at(point)
        return picture[place.y(), place.x()]
