"""The commands that begin by asking for a file."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog

from histoview.errors import HistoviewError
from histoview.gui.canvas.picture import photograph, save_picture
from histoview.gui.shell.preferences import recent
from histoview.gui.workspace import Workspace
from histoview.slides.discovery import SCANNER_SUFFIXES, TIFF_SUFFIXES, is_slide


def _start_folder(workspace: Workspace) -> Path:
    case = workspace.session.case
    return next((path.parent for path in (case and case.record.path, *recent()) if path), Path.home())


def ask_where_to_save(workspace: Workspace, title: str, name: str, kinds: dict[str, str]) -> Path | None:
    """`kinds` maps descriptions to extensions. The chosen one is added to a name that has none."""
    filters = {f"{description} (*.{extension})": extension for description, extension in kinds.items()}
    dialog = QFileDialog(workspace.window, title, str(_start_folder(workspace)), ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds.values())))
    dialog.selectFile(f"{name}.{dialog.defaultSuffix()}")
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def open_slides(workspace: Workspace) -> None:
    patterns = " ".join(f"*{suffix}" for suffix in sorted({*SCANNER_SUFFIXES, *TIFF_SUFFIXES, ".dcm"}))
    folder, kinds = str(_start_folder(workspace)), f"Slides ({patterns});;All files (*)"
    if names := QFileDialog.getOpenFileNames(workspace.window, "Open slide", folder, kinds)[0]:
        workspace.session.open([Path(name) for name in names])


def open_folder(workspace: Workspace) -> None:
    title = "Open a folder of slides, a study or results"
    if name := QFileDialog.getExistingDirectory(workspace.window, title, str(_start_folder(workspace))):
        workspace.session.open([Path(name)])


def import_outlines(workspace: Workspace) -> None:
    kinds = "Outlines (*.geojson *.json *.xml *.ndpa *.annotations);;All files (*)"
    names = QFileDialog.getOpenFileNames(workspace.window, "Import outlines", str(_start_folder(workspace)), kinds)[0]
    workspace.session.keeper.import_files([Path(name) for name in names])


def export_outlines(workspace: Workspace) -> None:
    case, kinds = workspace.session.case, {"GeoJSON, for QuPath": "geojson", "ASAP XML": "xml"}
    if case and (path := ask_where_to_save(workspace, "Export outlines", f"{case.name} outlines", kinds)):
        workspace.session.keeper.export(path)


def export_picture(workspace: Workspace) -> None:
    case, kinds = workspace.session.case, {"PNG": "png", "JPEG": "jpg", "TIFF": "tif"}
    if case and (path := ask_where_to_save(workspace, "Export view as picture", f"{case.name} view", kinds)):
        if path.resolve() == case.path.resolve() or is_slide(path):
            raise HistoviewError(f"{path} is a slide. Export the picture under another name.")
        develop = photograph(workspace)
        workspace.runner.run(
            ("picture", path),
            lambda: save_picture(develop(), path),
            lambda _: workspace.messages.tell(f"Saved the picture as {path}."),
            in_order=True,
        )
