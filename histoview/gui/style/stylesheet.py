"""Applying a theme to the app's window, or to a dock. Plain napari keeps its own."""

from dataclasses import asdict
from pathlib import Path
from string import Template

from qtpy.QtGui import QColor, QPalette
from qtpy.QtWidgets import QApplication, QWidget

from histoview.gui.style.icons import ICONS
from histoview.gui.style.theme import Theme


def apply_theme(window: QWidget, theme: Theme) -> None:
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.field), QColor(theme.window))
    for colour, roles in (
        (theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (theme.panel, (role.Base, role.ToolTipBase)),
        (theme.window, (role.AlternateBase,)),
        (theme.muted, (role.PlaceholderText,)),
        (theme.selection, (role.Highlight,)),
        (theme.accent, (role.Link, role.Accent)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = QColor(theme.muted)
    faded.setAlpha(130)
    for each in (role.WindowText, role.Text, role.ButtonText, role.PlaceholderText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    QApplication.setPalette(palette)
    window.setStyleSheet(_stylesheet(theme, "window.qss"))


def apply_dock_theme(content: QWidget, theme: Theme) -> None:
    content.setStyleSheet(_stylesheet(theme, "dock.qss"))


def _stylesheet(theme: Theme, name: str) -> str:
    text = "".join(Path(__file__).with_name(each).read_text(encoding="utf-8") for each in (name, "text.qss"))
    return Template(text).safe_substitute(asdict(theme), icons=ICONS.as_posix())
