"""What the window shows while nothing is open."""

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QPushButton, QToolButton, QWidget

from histoview.gui.preferences import recent
from histoview.gui.style.icons import app_icon
from histoview.gui.style.widgets import column, holding, label, plain_tip, row
from histoview.gui.workspace import Workspace

_CARD = QSize(148, 104)
_COMMANDS = ("open-slide", "open-folder", "new-study", "demo")
_GAP = 12
_WIDTH = len(_COMMANDS) * (_CARD.width() + _GAP) - _GAP


class Welcome(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._workspace = workspace
        logo = label()
        logo.setPixmap(app_icon().pixmap(72, 72))
        tagline = label("View slides, outline tumour, train models and review what they find.", "muted")
        self._recent = column(spacing=0)
        self._recent_heading = label("Recent", "heading")
        content = column(
            row(logo, column(None, label("histoview", "title"), tagline, None, spacing=0), None, spacing=16),
            row(*map(self._card, _COMMANDS), spacing=_GAP),
            label("Or drop slides, a folder, a study, results or a model anywhere in this window.", "muted"),
            column(self._recent_heading, self._recent, spacing=4),
            spacing=22,
        )
        centred = holding(content)
        centred.setFixedWidth(_WIDTH)
        self.setLayout(column(None, row(None, centred, None), None))

    def list_recent(self) -> None:
        while item := self._recent.takeAt(0):
            if widget := item.widget():
                widget.deleteLater()
        paths = recent()[:6]
        self._recent_heading.setVisible(bool(paths))
        for path in paths:
            button = QPushButton()
            button.setToolTip(plain_tip(str(path)))
            button.setCursor(Qt.CursorShape.PointingHandCursor)
            button.setProperty("role", "link")
            button.setAccessibleName(path.name)
            name, place = (
                self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, _WIDTH // 2 - 24)
                for text in (path.name, str(path.parent))
            )
            button.setLayout(row(label(name), None, label(place, "muted"), margin=5))
            button.clicked.connect(lambda _=False, path=path: self._workspace.session.open([path]))
            self._recent.addWidget(button)

    def _card(self, command: str) -> QToolButton:
        card = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        card.setIconSize(QSize(32, 32))
        card.setDefaultAction(self._workspace.actions[command])
        card.setProperty("role", "card")
        card.setFixedSize(_CARD)
        return card
