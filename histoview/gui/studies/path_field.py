"""A path that is typed, or chosen with Browse."""

from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QLineEdit, QPushButton, QWidget

from histoview.gui.style.widgets import row


class PathField(QWidget):
    """It asks for a file of these `kinds` or, with none, for a folder. `changed` comes once for each new path."""

    changed = Signal()

    def __init__(self, title: str, hint: str, kinds: str = "") -> None:
        super().__init__()
        self._title, self._kinds, self._told = title, kinds, ""
        self.near = Path.home()
        self.line, browse = QLineEdit(placeholderText=hint), QPushButton("Browse…", autoDefault=False)
        self.line.setAccessibleName(title)
        self.line.editingFinished.connect(self._tell)
        browse.clicked.connect(self._browse)
        self.setLayout(row(self.line, browse))

    @property
    def path(self) -> Path | None:
        text = self.line.text().strip().strip('"')
        return Path(text).expanduser() if text else None

    def set_path(self, path: Path | str) -> None:
        self.line.setText(str(path))
        self._tell()

    def _tell(self) -> None:
        if self._told != self.line.text():
            self._told = self.line.text()
            self.changed.emit()

    def _browse(self) -> None:
        start = str(self.path.parent if self.path else self.near)
        if self._kinds:
            name = QFileDialog.getOpenFileName(self, self._title, start, self._kinds)[0]
        else:
            name = QFileDialog.getExistingDirectory(self, self._title, start)
        if name:
            self.set_path(name)
