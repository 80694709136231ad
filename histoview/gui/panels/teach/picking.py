"""The Teach tab's tools, and the buttons that take them in hand."""

from collections.abc import Callable

import numpy as np
import shapely
from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QPushButton

from histoview.errors import HistoviewError
from histoview.gui.model.tools import Trace
from histoview.gui.workspace import Workspace

Use = Callable[[shapely.Geometry], object]


class Pick(Trace):
    """A click gives a point, and a drag gives the region inside it."""

    edits = False

    def __init__(self, hint: str, use: Use) -> None:
        super().__init__(hint, use, ends_on_release=True)

    def release(self, dragged: bool, reach: float) -> None:
        if dragged:
            self.finish()
        elif self._points:
            point = shapely.Point(self._points[0])
            self.cancel()
            self._use(point)

    def double_click(self, point: np.ndarray, reach: float) -> bool:
        return True


class PickButton(QPushButton):
    """Pressed while its tool is in hand. The tool is put down when the button goes out of sight."""

    def __init__(self, workspace: Workspace, text: str, aim: str, use: Use) -> None:
        super().__init__(text)
        self.setCheckable(True)
        self._toolbox, self._name = workspace.toolbox, text

        def guarded(place: shapely.Geometry) -> None:
            try:
                use(place)
            except HistoviewError as error:
                workspace.messages.tell(str(error), about_slide=True)

        hint = f"Click a patch, or drag around a region, {aim}. Drag with the right button to move; Esc ends."
        self._toolbox.tools[text] = Pick(hint, guarded)
        self.setToolTip(hint)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.clicked.connect(lambda on: self._toolbox.choose(text if on else "move"))
        self.clicked.connect(lambda: workspace.slide_focus_wanted.emit())
        self._toolbox.changed.connect(self._follow)

    def hideEvent(self, event: QHideEvent) -> None:
        if self._toolbox.name == self._name:
            self._toolbox.choose("move")

    def _follow(self) -> None:
        self.setChecked(self._toolbox.name == self._name)
        self.setProperty("role", "primary" if self.isChecked() else "")
        self.style().polish(self)
