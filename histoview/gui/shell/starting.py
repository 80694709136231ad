"""What New study and Run the demo do, from the welcome screen and from the File menu."""

from pathlib import Path

from histoview.gui.workspace import Workspace


def new_study(workspace: Workspace) -> None:
    from histoview.gui.studies.new_study import NewStudy

    NewStudy(workspace).open()


def edit_study(workspace: Workspace) -> None:
    from histoview.gui.studies.editing import EditStudy

    if study := workspace.slides.study:
        EditStudy(workspace, study).open()


def run_demo(workspace: Workspace, folder: Path | None = None, seed: int = 0) -> None:
    from histoview.gui.shell.tour import Tour

    (workspace.window.findChild(Tour) or Tour(workspace)).start(folder, seed)
