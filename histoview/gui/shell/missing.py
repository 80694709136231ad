"""Asking where a study's files have gone."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QFileDialog

from histoview.gui.model.slide_list import preloaded
from histoview.gui.workspace import Workspace
from histoview.study.names import listed
from histoview.study.study import Study
from histoview.workflows.intake.relink import missing_files, relink


def offer_relinking(workspace: Workspace, *, looked: bool = False) -> None:
    """Say so if files of the open study are not where it left them."""

    def tell(names: list[str]) -> None:
        if names:
            where = "are still missing" if looked else "are not where the study left them"
            text = f"Files of {listed(names, 3)} {where}. Reconnect their drive, or say where they are now."
            workspace.messages.tell(text, ("Find them…", lambda: ask_where(workspace)))
        elif looked:
            workspace.messages.tell("All the study's files were found.")

    if study := workspace.slides.study:
        workspace.runner.run("missing files", partial(missing_files, study), tell)


def ask_where(workspace: Workspace) -> None:
    session, study = workspace.session, workspace.slides.study

    def take(relinked: Study) -> None:
        if session.slides.study and session.slides.study.folder == relinked.folder:
            session.slides.set_study(relinked)
            offer_relinking(workspace, looked=True)

    title = "Choose a folder with the study's slides or outlines in it, or under it"
    if study and (name := QFileDialog.getExistingDirectory(workspace.window, title, str(study.folder.parent))):
        workspace.runner.run("relink", lambda: preloaded(relink(study, Path(name))), take)
