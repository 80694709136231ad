"""The running job in the status bar: what it is doing, how long it has left, and Cancel."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMenu, QProgressBar, QToolButton, QWidget

from histoview.gui.style.widgets import label, plain_tip, row
from histoview.gui.workspace import Workspace
from histoview.jobs.progress import time_left

_STEPS = 1000
_WIDEST_TEXT = 460
_BUTTON = "QToolButton { padding: 0 6px; border-color: #80808080; } ::menu-indicator { image: none; }"


class JobStatus(QWidget):
    """Hidden while there is no job."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._jobs = workspace.jobs
        self.text, self.bar = label(), QProgressBar(textVisible=False)
        self.bar.setFixedWidth(110)
        self.cancel, self.waiting = QToolButton(), QToolButton()
        self.cancel.setText("Cancel")
        self.cancel.clicked.connect(self._cancel_first)
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._list_waiting)
        self.waiting.setMenu(self._menu)
        self.waiting.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        for button in (self.cancel, self.waiting):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setStyleSheet(_BUTTON)
        layout = row(self.bar, self.cancel, self.waiting, self.text, spacing=4)
        layout.setStretch(3, 1)
        layout.setContentsMargins(8, 0, 0, 0)
        self.setLayout(layout)
        self._jobs.changed.connect(self._show)
        self._jobs.ticked.connect(self._show)
        self.hide()

    def _show(self) -> None:
        unfinished, ticks = self._jobs.unfinished, self._jobs.ticks
        self.setVisible(bool(unfinished))
        if not unfinished:
            return
        # A task of one item says little, so the bar goes by the task inside it.
        tick = next((each for each in ticks if each.total > 1), None)
        words = [ticks[0].title if ticks else unfinished[0].title, time_left(tick) if tick else ""]
        text = ", ".join(filter(None, words))
        self.text.setText(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, _WIDEST_TEXT))
        self.setToolTip(plain_tip("\n".join([unfinished[0].title, *(each.title for each in ticks)])))
        self.bar.setRange(0, _STEPS if tick else 0)
        self.bar.setValue(round(_STEPS * min(tick.done / tick.total, 1)) if tick else 0)
        self.waiting.setVisible(len(unfinished) > 1)
        self.waiting.setText(f"{len(unfinished) - 1} waiting")

    def _cancel_first(self) -> None:
        for job in self._jobs.unfinished[:1]:
            self._jobs.cancel(job)

    def _list_waiting(self) -> None:
        self._menu.clear()
        for job in self._jobs.unfinished[1:]:
            action = self._menu.addAction(f"Cancel: {job.title}".replace("&", "&&"))
            action.triggered.connect(lambda _=False, job=job: self._jobs.cancel(job))
