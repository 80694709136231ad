"""What New study and Run the demo do, from the welcome screen and from the File menu."""

from histoview.gui.workspace import Workspace


def new_study(workspace: Workspace) -> None:
    workspace.messages.tell("Make a study in a terminal with “histoview init”, then open its folder here.")


def run_demo(workspace: Workspace) -> None:
    workspace.messages.tell("Run “histoview demo” in a terminal. It opens its result in this viewer.")


def edit_study(workspace: Workspace) -> None:
    workspace.messages.tell("Use “histoview amend” in a terminal.")
