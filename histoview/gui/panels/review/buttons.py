"""The panel's buttons and boxes, which leave the keyboard with the slide."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QComboBox, QLayout, QPushButton

from histoview.gui.style.widgets import label, row


def push_button(action: QAction, text: str = "", role: str = "") -> QPushButton:
    """It does what `action` does, and is enabled when that is."""
    button = QPushButton(text or action.iconText())
    button.setProperty("role", role)
    button.setToolTip(action.toolTip())
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setEnabled(action.isEnabled())
    button.clicked.connect(action.trigger)
    action.enabledChanged.connect(button.setEnabled)
    return button


def choice_box(tip: str) -> QComboBox:
    box = QComboBox(minimumContentsLength=10)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.setToolTip(tip)
    return box


def captioned(text: str, box: QComboBox) -> QLayout:
    """The captions are equally wide, so that the boxes line up."""
    caption = label(text, "muted")
    caption.setFixedWidth(caption.fontMetrics().horizontalAdvance("Model") + 6)
    box.setAccessibleName(text)
    return row(caption, box)


def offer(box: QComboBox, choices: list[tuple[str, object]], chosen: object) -> None:
    """Fill it with (text, value) pairs, unless it has them already: its list may be open."""
    if choices != [(box.itemText(index), box.itemData(index)) for index in range(box.count())]:
        box.clear()
        for text, value in choices:
            box.addItem(text, value)
    box.setCurrentIndex(next((index for index, (_, value) in enumerate(choices) if value == chosen), -1))
