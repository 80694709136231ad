"""Builders for a scrolling panel of settings, each with a sentence that says what it does."""

from collections.abc import Callable, Mapping

from qtpy.QtCore import QEvent, QObject, QSize, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QWidget,
)

from histoview.gui.style.widgets import Part, column, holding, label, row


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


class SettingsPanel(QScrollArea):
    """The mouse wheel scrolls it, and never changes the setting that it happens to pass over."""

    def minimumSizeHint(self) -> QSize:
        """Wide enough that nothing is clipped."""
        sheet = self.widget()
        width = sheet.minimumSizeHint().width() + self.verticalScrollBar().sizeHint().width() if sheet else 0
        return QSize(width + 2 * self.frameWidth(), super().minimumSizeHint().height())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().viewportEvent(event)

    def fill(self, *parts: Part) -> None:
        sheet = holding(column(*parts, margin=10, spacing=12))
        self.setWidget(sheet)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for widget in (sheet, self.viewport()):
            widget.setAutoFillBackground(False)
        guard = _WheelGuard(self)
        for control in sheet.findChildren(QWidget):
            if isinstance(control, QComboBox | QAbstractSpinBox | QSlider):
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                control.installEventFilter(guard)


def sentence(text: str = "", role: str = "muted") -> QLabel:
    """Wrapped text that never widens its panel, however long a name in it is."""
    made = label(text, role, wrap=True)
    policy = made.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    made.setSizePolicy(policy)
    return made


def say(line: QLabel, text: str) -> None:
    """A line with nothing to say takes no room."""
    line.setText(text)
    line.setVisible(bool(text))


def explained(caption: str, control: QWidget, meaning: QLabel, *beside: Part) -> QLayout:
    name = label(caption)
    name.setMinimumWidth(name.fontMetrics().horizontalAdvance("Sensitivity"))
    control.setAccessibleName(caption)
    control.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    line = row(name, control, *beside)
    line.setStretchFactor(control, 1)
    return column(line, meaning, spacing=3)


def choices(texts: Mapping[str, str]) -> QComboBox:
    """Its `currentData` is the key of the text chosen."""
    box = QComboBox()
    for key, text in texts.items():
        box.addItem(text, key)
    return box


def push_button(text: str, run: Callable[[], object], tip: str = "", role: str = "") -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(tip)
    button.setProperty("role", role)
    button.setAutoDefault(False)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: run())
    return button
