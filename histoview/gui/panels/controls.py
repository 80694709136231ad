"""The tools, the objectives and the overlay's controls: a toolbar in the app, a dock in plain napari."""

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QFormLayout, QLabel, QLayout, QSlider, QToolButton, QWidget

from histoview.gui.model.overlays import Ramp
from histoview.gui.model.units import length_text
from histoview.gui.model.view import Point
from histoview.gui.shell.commands import MAGNIFICATIONS
from histoview.gui.style.widgets import NarrowBox, button_for, column, label, row
from histoview.gui.workspace import Workspace

_STEPS = 100


def _buttons(workspace: Workspace, *commands: str) -> list[QToolButton]:
    return [button_for(workspace.actions[command]) for command in commands]


def tools(workspace: Workspace) -> QLayout:
    return row(*_buttons(workspace, "move", "polygon", "freehand", "rectangle", "reshape", "cut", "ruler"), spacing=2)


def objectives(workspace: Workspace) -> QLayout:
    buttons = _buttons(workspace, "fit", *(f"{power}x" for power in MAGNIFICATIONS))
    for button in buttons[1:]:
        button.setMinimumHeight(buttons[0].sizeHint().height())
    return row(*buttons, _Magnification(workspace), spacing=1)


def rotation(workspace: Workspace) -> QLayout:
    left, right = _buttons(workspace, "rotate-left", "rotate-right")
    return row(left, _Angle(workspace), right, spacing=1)


class _Magnification(QLabel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(alignment=Qt.AlignmentFlag.AlignCenter)
        self.setToolTip("The present magnification")
        self.setProperty("role", "readout")
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("00.00×") + 18)
        self._session = workspace.session
        self._session.view.changed.connect(self._refresh)
        self._session.slide_changed.connect(self._refresh)

    def _refresh(self) -> None:
        port = self._session.view.port
        power = port.magnification
        text = f"{port.zoom:.0%}" if power is None else f"{power:.{2 if power < 1 else 1}f}×"
        self.setText(text if self._session.slide else "")


class _Angle(QToolButton):
    def __init__(self, workspace: Workspace) -> None:
        upright = workspace.actions["upright"]
        super().__init__()
        self.setText("0°")
        self.setToolTip(upright.toolTip())
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("360°") + 18)
        self.clicked.connect(upright.trigger)
        self._view = workspace.session.view
        self._view.changed.connect(self._refresh)

    def _refresh(self) -> None:
        self.setText(f"{self._view.port.angle:.0f}°")


class OverlayControls(QWidget):
    def __init__(self, workspace: Workspace, *, upright: bool = False) -> None:
        super().__init__()
        self._overlays = overlays = workspace.session.overlays
        self.chooser = NarrowBox(15)
        self.chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.chooser.setToolTip("The map shown on the slide (H for the next). Hold Space to see bare tissue.")
        self.opacity = self._slider("How strongly the map covers the tissue")
        self.threshold = self._slider("Patches that score lower are left clear")
        self._rows = [
            (label(text, "muted"), control)
            for text, control in (("Overlay", self.chooser), ("Opacity", self.opacity), ("Hide below", self.threshold))
        ]
        if upright:
            form = QFormLayout()
            for caption, control in self._rows:
                form.addRow(caption, control)
            self.setLayout(column(form))
        else:
            self.setLayout(row(*(row(*pair) for pair in self._rows), None, spacing=16))
        self.chooser.activated.connect(lambda index: overlays.choose(self.chooser.itemData(index)))
        self.opacity.valueChanged.connect(lambda value: overlays.set_opacity(value / _STEPS))
        self.threshold.valueChanged.connect(self._set_threshold)
        overlays.changed.connect(self._refresh)
        self._refresh()

    def _slider(self, tip: str) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setMaximum(_STEPS)
        slider.setToolTip(tip)
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        slider.setMinimumWidth(60)
        slider.setMaximumWidth(140)
        return slider

    def _ramp(self) -> Ramp | None:
        current = self._overlays.current
        return current.legend if current and isinstance(current.legend, Ramp) else None

    def _set_threshold(self, value: int) -> None:
        if ramp := self._ramp():
            self._overlays.set_threshold(ramp.low + (ramp.high - ramp.low) * value / _STEPS if value else None)

    def _refresh(self) -> None:
        overlays, ramp, names = self._overlays, self._ramp(), self._overlays.names
        if [self.chooser.itemData(index) for index in range(self.chooser.count())] != [None, *names]:
            self.chooser.clear()
            self.chooser.addItem("None" if names else "None yet", None)
            for name in names:
                self.chooser.addItem(name, name)
        self.chooser.setCurrentIndex(names.index(overlays.current.name) + 1 if overlays.current else 0)
        with QSignalBlocker(self.opacity), QSignalBlocker(self.threshold):
            self.opacity.setValue(round(overlays.opacity * _STEPS))
            threshold = overlays.threshold
            self.threshold.setValue(round(ramp.share(threshold) * _STEPS) if ramp and threshold is not None else 0)
        self.chooser.setEnabled(bool(names))
        for (caption, slider), usable in zip(self._rows[1:], (overlays.current, ramp), strict=True):
            caption.setVisible(bool(usable))
            slider.setVisible(bool(usable))


class CursorReadout(QLabel):
    """The position under the cursor, and the overlay's value there."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._session = workspace.session
        self._point: Point | None = None
        workspace.hovered.connect(self._move)
        self._session.overlays.changed.connect(self._refresh)

    def _move(self, point: Point | None) -> None:
        self._point = point
        self._refresh()

    def _refresh(self) -> None:
        slide, overlay, parts = self._session.slide, self._session.overlays.current, []
        if slide and self._point and all(0 <= at < side for at, side in zip(self._point, slide.size, strict=True)):
            x, y = self._point
            if overlay and (value := overlay.describe(x, y)):
                parts.append(f"{overlay.name}: {value}")
            parts.append(f"x {int(x):,}  y {int(y):,} px")
            if slide.mpp:
                parts.append(f"{length_text(x * slide.mpp[0], True)}, {length_text(y * slide.mpp[1], True)}")
        self.setText("   ·   ".join(parts))
