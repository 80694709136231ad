"""Choosing the overlay and how it looks. All but the choice is in a pop-up, so that the toolbar stays short."""

import math

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QMenu, QSlider, QToolButton, QWidget, QWidgetAction

from histoview.gui.style.settings import push_button
from histoview.gui.style.widgets import NarrowBox, column, form, holding, label, row
from histoview.gui.workspace import Workspace
from histoview.workflows.interface.legends import COLOUR_MAPS, OPACITY
from histoview.workflows.interface.overlay import PLAIN

_STEPS = 100


class OverlayControls(QWidget):
    """`upright` is for a dock, which has room for everything."""

    def __init__(self, workspace: Workspace, *, upright: bool = False) -> None:
        super().__init__()
        self._overlays = overlays = workspace.session.overlays
        self.chooser, self.style_form, self.style_button = NarrowBox(15), StyleForm(workspace), QToolButton()
        self.chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.chooser.setToolTip("The map shown on the slide (H for the next). Hold Space to see bare tissue.")
        self.chooser.setAccessibleName("Overlay")
        if upright:
            self.setLayout(column(form(("Overlay", self.chooser)), self.style_form))
        else:
            menu = QMenu(self)
            action = QWidgetAction(menu)
            action.setDefaultWidget(holding(column(self.style_form, margin=8)))
            menu.addAction(action)
            self.style_button.setText("Style…")
            self.style_button.setToolTip("The map's opacity, colours, range and contours")
            self.style_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.style_button.clicked.connect(
                lambda: menu.popup(self.style_button.mapToGlobal(self.style_button.rect().bottomLeft()))
            )
            self.chooser.setMinimumWidth(80)
            self.setLayout(row(self.chooser, self.style_button, None, spacing=2))
        self.chooser.activated.connect(lambda index: overlays.choose(self.chooser.itemData(index)))
        overlays.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        current, names = self._overlays.current, self._overlays.names
        if [self.chooser.itemData(index) for index in range(self.chooser.count())] != [None, *names]:
            self.chooser.clear()
            self.chooser.addItem("No overlay", None)
            for name in names:
                self.chooser.addItem(name, name)
        self.chooser.setCurrentIndex(names.index(current.name) + 1 if current else 0)
        self.chooser.setEnabled(bool(names))
        for widget in (self.style_button, self.style_form):
            widget.setEnabled(bool(current))


class StyleForm(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._overlays = overlays = workspace.session.overlays
        self.opacity, self.threshold = (
            _slider("How strongly the map covers the tissue"),
            _slider("Lower values are left clear, or lie outside the contour"),
        )
        self.opacity_text, self.threshold_text = label(), label()
        for text in (self.opacity_text, self.threshold_text):
            text.setFixedWidth(text.fontMetrics().horizontalAdvance("0.0000") + 10)
        self.colours, self.contours = NarrowBox(12), QCheckBox("Contour only")
        self.colours.addItems(list(COLOUR_MAPS))
        self.low, self.high = QDoubleSpinBox(), QDoubleSpinBox()
        self.reset = push_button("Reset", self._reset, "Go back to the map's usual look", "compact")
        self._threshold_row = holding(row(self.threshold, self.threshold_text))
        self._range_row = holding(row(self.low, label("to", "muted"), self.high))
        self._form: QFormLayout = form(
            ("Opacity", holding(row(self.opacity, self.opacity_text))),
            ("Colours", self.colours),
            ("Range", self._range_row),
        )
        self._threshold_caption = label("Hide below", "muted")
        self._form.addRow(self._threshold_caption, self._threshold_row)
        self.setLayout(column(self._form, row(self.contours, None, self.reset)))
        self.opacity.valueChanged.connect(lambda value: overlays.set_opacity(value / _STEPS))
        self.threshold.valueChanged.connect(self._set_threshold)
        self.colours.textActivated.connect(lambda name: overlays.restyle(colours=COLOUR_MAPS[name]))
        self.contours.clicked.connect(lambda on: overlays.restyle(contours=on))
        for limit in (self.low, self.high):
            limit.setKeyboardTracking(False)
            limit.valueChanged.connect(self._set_limits)
        overlays.changed.connect(self._refresh)
        self._refresh()

    def _set_threshold(self, value: int) -> None:
        if ramp := self._overlays.ramp:
            self._overlays.restyle(threshold=ramp.low + (ramp.high - ramp.low) * value / _STEPS if value else None)

    def _set_limits(self) -> None:
        if self.low.value() < self.high.value():
            self._overlays.restyle(limits=(self.low.value(), self.high.value()))
        else:
            self._refresh()

    def _reset(self) -> None:
        self._overlays.set_opacity(OPACITY)
        self._overlays.restyle(**vars(PLAIN))

    def _refresh(self) -> None:
        overlays, style, ramp = self._overlays, self._overlays.style, self._overlays.ramp
        with QSignalBlocker(self.opacity):
            self.opacity.setValue(round(overlays.opacity * _STEPS))
        self.opacity.setEnabled(not style.contours)
        self.opacity_text.setText(f"{overlays.shown_opacity:.0%}")
        self.contours.setChecked(style.contours)
        for part in (self.colours, self._range_row, self._threshold_row):
            part.setEnabled(bool(ramp))
        if not ramp:
            self.threshold_text.clear()
            return
        level = style.contour_level(ramp) if style.contours else style.threshold
        self._threshold_caption.setText("Contour at" if style.contours else "Hide below")
        self.threshold_text.setText("off" if level is None else ramp.describe(level))
        self.colours.setCurrentText(next((name for name, its in COLOUR_MAPS.items() if its == ramp.colours), ""))
        with QSignalBlocker(self.threshold):
            self.threshold.setValue(0 if level is None else round(ramp.share(level) * _STEPS))
        magnitude = math.floor(math.log10(ramp.high - ramp.low) - 1e-9)
        for limit, value in ((self.low, ramp.low), (self.high, ramp.high)):
            with QSignalBlocker(limit):
                limit.setDecimals(max(1 - magnitude, 2))
                limit.setRange(0, 10 * ramp.high if ramp.high > 1 else 1)
                limit.setSingleStep(10.0**magnitude / 2)
                limit.setValue(value)


def _slider(tip: str) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setMaximum(_STEPS)
    slider.setToolTip(tip)
    slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    slider.setMinimumWidth(120)
    return slider
