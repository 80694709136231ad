"""An evaluation's report, in a window of its own."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser

from histoview.files import copy_file
from histoview.gui.shell.choosers import ask_where_to_save
from histoview.gui.shell.dialogs import open_dialog
from histoview.gui.workspace import Workspace


def show_report(workspace: Workspace, report: Path, name: str) -> QDialog:
    page = QTextBrowser(openLinks=False)
    page.setStyleSheet("QTextBrowser { background: white; color: black; }")  # as on paper, in either theme
    page.setHtml(report.read_text("utf-8"))
    height = min(workspace.window.screen().availableSize().height() - 80, 960)
    dialog = open_dialog(workspace, f"Evaluation of {name}", page, size=(860, height))

    def save() -> None:
        if path := ask_where_to_save(workspace, "Save report", f"{name} report", {"Web page": "html"}):
            write, told = partial(copy_file, report, path), f"Saved the report as {path}."
            workspace.runner.run(("report", path), write, lambda _: workspace.messages.tell(told), in_order=True)

    def browse() -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(report)):
            workspace.messages.tell(f"No browser could be started. The report is {report}.")

    if box := dialog.findChild(QDialogButtonBox):
        for title, act in (("Save…", save), ("Open in browser", browse)):
            box.addButton(title, QDialogButtonBox.ButtonRole.ActionRole).clicked.connect(act)
    return dialog
