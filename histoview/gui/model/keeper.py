"""Loading a slide's outlines into the editor, and saving every edit as it is made."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from histoview.errors import HistoviewError
from histoview.gui.model.editor import Editor
from histoview.gui.model.messages import Messages
from histoview.gui.model.units import counted
from histoview.outlines.reading import OutlineFile, outlines_beside, read_outlines
from histoview.outlines.writing import write_outlines
from histoview.slides.slide import Slide
from histoview.study.case import Case, Drawing

if TYPE_CHECKING:
    from histoview.gui.background import Runner


class Keeper:
    """`saved` names the slide whose edit has reached the disk. An edit that could not be saved is held.

    `leaving` is the last moment at which the slide's outlines can be edited.
    """

    saved = Signal(str)
    leaving = Signal()

    def __init__(self, editor: Editor, runner: "Runner", messages: Messages) -> None:
        self._editor, self._runner, self._messages = editor, runner, messages
        self._open: tuple[Case, Slide] | None = None
        self._unsaved: dict[Path, tuple[Case, Drawing]] = {}
        self._imported: set[Path] = set()
        editor.edited.connect(self._save_edit)

    def enter(self, case: Case, slide: Slide, to_import: Sequence[Path] = ()) -> None:
        self._open = (case, slide)
        held = self._unsaved.get(case.path)

        def done(drawing: Drawing) -> None:
            self._editor.load(drawing, case.path)
            if drawing.notes and not held:
                self._messages.tell(" ".join(drawing.notes), about_slide=True)
            self.import_files(to_import)

        failed = partial(self._messages.error, about_slide=True)
        self._runner.run("drawing", lambda: held[1] if held else case.drawing(slide), done, failed, in_order=True)

    @property
    def is_unsaved(self) -> bool:
        return self._open is not None and self._open[0].path in self._unsaved

    def leave(self) -> None:
        self.leaving.emit()
        self._runner.cancel("drawing")
        self._runner.cancel("import")
        self._open = None
        self._editor.load(None)

    def import_files(self, paths: Sequence[Path]) -> None:
        """Add the files' outlines as one edit, less those that the slide has already."""
        if not (paths and self._open):
            return
        slide = self._open[1]
        self._imported.update(paths)

        def done(files: list[OutlineFile]) -> None:
            if self._editor.drawing is None:
                raise HistoviewError(f"Nothing was added, because the outlines of {slide.name} cannot be read.")
            present = set(self._editor.outlines)
            new = [outline for file in files for outline in file.outlines if outline not in present]
            self._editor.add(new)
            notes = [note for file in files for note in file.notes]
            self._messages.tell(" ".join([f"Added {counted(len(new), 'outline')} to {slide.name}.", *notes]))

        self._runner.run("import", lambda: [read_outlines(path, slide) for path in paths], done, in_order=True)

    def export(self, path: Path) -> None:
        """Write the outlines as GeoJSON or ASAP XML, by the extension, but never over a file they came from."""
        if self._open is None:
            return
        (case, slide), outlines, imported = self._open, self._editor.outlines, tuple(self._imported)

        def write() -> None:
            sources = (case.record.outlines, outlines_beside(case.path), *imported)
            if path.resolve() in {source.resolve() for source in sources if source}:
                raise HistoviewError(f"{path} is this slide's original outline file. Export under another name.")
            write_outlines(path, outlines, slide)

        told = f"Exported {counted(len(outlines), 'outline')} to {path}."
        self._runner.run(("export", path), write, lambda _: self._messages.tell(told), in_order=True)

    def save_now(self) -> None:
        """Before quitting: write whatever is not yet on disk, and raise if that cannot be done."""
        self.leaving.emit()
        self._runner.wait_for_writes()
        for path, (case, drawing) in list(self._unsaved.items()):
            case.save_drawing(drawing)
            del self._unsaved[path]

    def _save_edit(self) -> None:
        if self._open is None or self._editor.drawing is None:
            return
        case, drawing = self._open[0], self._editor.drawing
        self._unsaved[case.path] = (case, drawing)

        def done(_: object) -> None:
            self._unsaved.pop(case.path, None)
            self.saved.emit(case.name)

        self._runner.run(("save", case.path), partial(case.save_drawing, drawing), done, in_order=True)
