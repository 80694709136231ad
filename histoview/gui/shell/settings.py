"""Where networks run: the device, and a Dask cluster."""

from qtpy.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QLineEdit

from histoview.encoders.compute import Compute, may_have_gpu
from histoview.errors import HistoviewError
from histoview.gui.shell.dialogs import open_dialog
from histoview.gui.style.widgets import form, label
from histoview.gui.workspace import Workspace

_Buttons = QDialogButtonBox.StandardButton


def device_names(current: str) -> list[str]:
    """Which GPUs there are is only known to a job, since asking takes torch."""
    return list(dict.fromkeys(["auto", "cpu", *(["cuda", "mps"] if may_have_gpu() else []), current]))


def show_settings(workspace: Workspace) -> QDialog:
    device = QComboBox(editable=True)
    device.addItems(device_names(workspace.compute.device))
    device.setCurrentText(workspace.compute.device)
    scheduler = QLineEdit(workspace.compute.scheduler or "", placeholderText="None: work on this computer")
    dialog = open_dialog(
        workspace,
        "Settings",
        form(("Device", device), ("Dask scheduler", scheduler)),
        label(
            "“auto” takes a GPU if there is one, and “cuda:1” names one of several. With a scheduler's address, such "
            "as tcp://head-node:8786, slides are encoded and scored on that cluster. Its workers must see the slides "
            "and the study at the same paths. Jobs already queued keep their settings.",
            "muted",
            wrap=True,
        ),
        buttons=_Buttons.Ok | _Buttons.Cancel,
        size=(460, 230),
    )

    def keep() -> None:
        try:
            workspace.set_compute(Compute(device.currentText().strip(), scheduler=scheduler.text().strip() or None))
        except HistoviewError as error:
            workspace.messages.error(error)

    dialog.accepted.connect(keep)
    return dialog
