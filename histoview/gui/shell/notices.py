"""Messages, floating at the top of the slide. They never take the keyboard or move the view."""

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QFrame, QPushButton, QToolButton, QWidget

from histoview.gui.model.messages import Message
from histoview.gui.shell.dialogs import show_details
from histoview.gui.style.icons import icon
from histoview.gui.style.widgets import label, row
from histoview.gui.workspace import Workspace

_MOST_SHOWN = 3
_MOST_CHARACTERS = 400
_WIDEST = 680


def _stays(message: Message) -> bool:
    return message.is_error or message.offer is not None or message.about_slide


class Notice(QFrame):
    def __init__(self, workspace: Workspace, message: Message, parent: QWidget) -> None:
        super().__init__(parent)
        self.message = message
        self.setProperty("role", "error" if message.is_error else "notice")
        is_long = len(message.text) > _MOST_CHARACTERS
        text = label(message.text[:_MOST_CHARACTERS] + "…" * is_long, wrap=True)
        layout = row(margin=9, spacing=8)
        layout.addWidget(text, 1)
        self.dismiss = QToolButton()
        offers = [message.offer] if message.offer else []
        if message.details or is_long:
            details = "\n\n".join(filter(None, (message.text * is_long, message.details)))
            offers.append(("Details", lambda: show_details(workspace, text.text(), details)))
        for title, act in offers:
            button = QPushButton(title)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(lambda _=False, act=act: act())
            if message.offer and title == message.offer[0] and not message.about_slide:
                button.clicked.connect(self.dismiss.click)
            layout.addWidget(button)
        self.dismiss.setToolTip("Dismiss")
        self.dismiss.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.dismiss.setIcon(icon("close", workspace.theme.muted))
        layout.addWidget(self.dismiss)
        self.setLayout(layout)


class Notices(QObject):
    """Errors, offers and notes about the slide stay until dismissed. The rest go by themselves."""

    def __init__(self, workspace: Workspace, over: QWidget) -> None:
        super().__init__(over)
        self.shown: list[Notice] = []
        self._workspace, self._over = workspace, over
        workspace.messages.posted.connect(self._add)
        workspace.messages.withdrawn.connect(self._withdraw)
        workspace.session.case_changed.connect(self._leave_slide)
        over.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.arrange()
        return False

    def arrange(self) -> None:
        top, width = 12, min(self._over.width() - 24, _WIDEST)
        for notice in self.shown:
            notice.setGeometry((self._over.width() - width) // 2, top, width, notice.heightForWidth(width))
            notice.raise_()
            top += notice.height() + 6

    def _add(self, message: Message) -> None:
        self._remove(*(notice for notice in self.shown if notice.message.text == message.text))
        self._remove(*sorted(self.shown, key=lambda notice: _stays(notice.message))[: 1 - _MOST_SHOWN])
        notice = Notice(self._workspace, message, self._over)
        notice.dismiss.clicked.connect(lambda: self._remove(notice))
        if not _stays(message):
            QTimer.singleShot(5000 + 50 * len(message.text), notice.dismiss, notice.dismiss.click)
        self.shown.append(notice)
        notice.show()
        self.arrange()

    def _withdraw(self, text: str) -> None:
        self._remove(*(notice for notice in self.shown if notice.message.text == text))

    def _leave_slide(self) -> None:
        self._remove(*(notice for notice in self.shown if notice.message.about_slide))

    def _remove(self, *notices: Notice) -> None:
        for notice in notices:
            notice.hide()
            notice.deleteLater()
        self.shown = [notice for notice in self.shown if notice not in notices]
        self.arrange()
