"""Getting back earlier versions of a slide's edits, and choosing between them and a changed outline file."""

from datetime import datetime
from functools import partial

from qtpy.QtWidgets import QDialogButtonBox, QHeaderView, QTreeWidget, QTreeWidgetItem

from histoview.gui.shell.dialogs import close_with_slide, open_dialog
from histoview.gui.style.widgets import label
from histoview.gui.workspace import Workspace
from histoview.plurals import counted
from histoview.study.edits.kinds import RESOLUTION
from histoview.study.versions import EarlierVersion, earlier_versions

_Buttons, _Role = QDialogButtonBox.StandardButton, QDialogButtonBox.ButtonRole
_USUAL = "Restoring takes the place of what is there now, which is kept as a version too."
_SET_ASIDE = "This was made on another image, and may not fit this one. A sign-off does not carry over."


def offer_dialogs(workspace: Workspace) -> None:
    """Open these when a message's button asks for them."""
    workspace.session.documents.versions_wanted.connect(partial(show_versions, workspace))
    workspace.session.editor.choice_wanted.connect(partial(ask_which_outlines, workspace))


def show_versions(workspace: Workspace) -> None:
    if case := workspace.session.documents.case:
        work, done = partial(earlier_versions, case), partial(_list, workspace, case.name)
        workspace.session.for_slide("versions", work, done, in_order=True)


def ask_which_outlines(workspace: Workspace) -> None:
    editor, case = workspace.session.editor, workspace.session.case
    if not (case and editor.drawing and (rival := editor.drawing.rival)):
        return
    text = (
        f"The outline file of {case.name}, or its offset, has changed since the same outlines were edited here. "
        f"The file has {counted(len(rival.outlines), 'outline')}, and the edited version on screen has "
        f"{len(editor.outlines):,}.\n\nTraining waits for your choice. "
        "What you do not keep stays under Slide > Earlier versions."
    )
    dialog = open_dialog(workspace, "Which outlines?", label(text, wrap=True), buttons=_Buttons.Cancel, size=(520, 160))
    if box := dialog.findChild(QDialogButtonBox):
        for title, own, file in (
            ("Keep the edits", True, False),
            ("Use the file", False, True),
            ("Keep both", True, True),
        ):
            box.addButton(title, _Role.AcceptRole).clicked.connect(partial(editor.settle, own=own, file=file))
    close_with_slide(workspace, dialog)


def _list(workspace: Workspace, name: str, versions: list[EarlierVersion]) -> None:
    if not versions:
        workspace.messages.tell(f"Nothing has been drawn or reviewed on {name} yet.")
        return
    table = QTreeWidget()
    table.setHeaderLabels(["When", "Who", "What", ""])
    table.setRootIsDecorated(False)
    table.setUniformRowHeights(True)
    table.addTopLevelItems(
        [QTreeWidgetItem([_day(each.when), each.who, each.summary, each.remark]) for each in versions]
    )
    table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    note = label(_USUAL, "muted", wrap=True)
    parts = (label(name, "heading"), table, note)
    dialog = open_dialog(workspace, "Earlier versions", *parts, buttons=_Buttons.Cancel, size=(680, 400))
    box = dialog.findChild(QDialogButtonBox)
    assert box is not None
    restore = box.addButton("Restore", _Role.AcceptRole)
    restore.setEnabled(False)
    restore.setDefault(True)

    def chosen() -> EarlierVersion | None:
        return next((versions[table.indexOfTopLevelItem(item)] for item in table.selectedItems()), None)

    def follow() -> None:
        version = chosen()
        restore.setEnabled(version is not None and not version.is_present)
        note.setText(_SET_ASIDE if version and version.is_set_aside else _USUAL)

    table.itemSelectionChanged.connect(follow)
    dialog.accepted.connect(lambda: _restore(workspace, version) if (version := chosen()) else None)
    close_with_slide(workspace, dialog)


def _restore(workspace: Workspace, version: EarlierVersion) -> None:
    session = workspace.session

    def done(state: object) -> None:
        if version.kind is RESOLUTION and isinstance(state, float):
            session.set_resolution(state)
        for document in session.documents.all:
            if document.kind is version.kind:
                if document.state is None:
                    workspace.messages.tell(f"Nothing was restored: the present {version.kind.title} cannot be read.")
                    return
                document.restore(state)
        workspace.messages.tell(f"Restored. {version.summary}.")

    session.for_slide("restore", version.fetch, done, in_order=True)


def _day(when: str) -> str:
    try:
        return f"{datetime.fromisoformat(when).astimezone():%Y-%m-%d %H:%M:%S}"
    except ValueError:
        return when
