"""The panel's buttons and boxes, which leave the keyboard with the slide."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QComboBox, QLayout, QPushButton

from histoview.gui.style.settings import push_button
from histoview.gui.style.widgets import NarrowBox, label, row


def action_button(action: QAction, text: str = "", role: str = "") -> QPushButton:
    """It does what `action` does, and is enabled when that is."""
    button = push_button(text or action.iconText(), action.trigger, action.toolTip(), role)
    button.setEnabled(action.isEnabled())
    action.enabledChanged.connect(button.setEnabled)
    return button


def choice_box(tip: str) -> QComboBox:
    box = NarrowBox(10)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.setToolTip(tip)
    return box


def captioned(text: str, box: QComboBox) -> QLayout:
    """The captions are equally wide, so that the boxes line up."""
    caption = label(text, "muted")
    caption.setFixedWidth(caption.fontMetrics().horizontalAdvance("Model") + 14)  # napari pads its labels
    box.setAccessibleName(text)
    return row(caption, box)


def offer(box: QComboBox, choices: list[tuple[str, object]], chosen: object) -> None:
    """Fill it with (text, value) pairs, unless it has them already: its list may be open."""
    if choices != [(box.itemText(index), box.itemData(index)) for index in range(box.count())]:
        box.clear()
        for text, value in choices:
            box.addItem(text, value)
    box.setCurrentIndex(next((index for index, (_, value) in enumerate(choices) if value == chosen), -1))
