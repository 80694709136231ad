"""Why a slide gives no patches, or none of a set, and the small dialogs that put it right."""

from collections.abc import Callable, Sequence
from functools import partial

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QWidget

from histoview.errors import HistoviewError
from histoview.gui.panels.partition.counter import PartitionCounter
from histoview.gui.panels.study_saver import StudySaver
from histoview.gui.shell.dialogs import open_dialog
from histoview.gui.style.settings import SettingsPanel, choices, push_button, say, sentence
from histoview.gui.style.widgets import column, form, row
from histoview.gui.workspace import Workspace
from histoview.outlines.classes import UnknownClassError
from histoview.study.case import Case
from histoview.study.names import listed
from histoview.study.study import changed
from histoview.workflows.patching.partition import OffTissueError, SlidePartition

_SAVE_OR_CANCEL = QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel
_ROLES = {"": "Choose…", "tumor": "Tumour", "benign": "Benign (cuts tumour out)", "ignore": "Ignore"}
_FARTHEST_PX = 10_000_000


def fault_text(fault: HistoviewError) -> str:
    """In the window's terms, without the command line's advice."""
    if isinstance(fault, UnknownClassError):
        return f"It is not known whether these mean tumour: {listed([name or '(no class)' for name in fault.classes])}."
    return fault.args[0] if isinstance(fault, OffTissueError) else str(fault)


def fault_word(fault: HistoviewError) -> str:
    if isinstance(fault, UnknownClassError):
        return "unknown class"
    return "outlines off tissue" if isinstance(fault, OffTissueError) else getattr(fault, "status", "needs a look")


def why_unused(slide: SlidePartition) -> str:
    """Why tissue outside the outlines is neither B nor C, if it is not."""
    if slide.tumor is None:
        return "This slide has no label of tumour or benign, so its patches are not used."
    if slide.tumor and not slide.sets.any():
        return "This tumour slide has no tumour outline, so any patch may be tumour and none is used. Draw one (P)."
    if slide.tumor and not slide.exhaustive:
        return "This slide has no B: its outlines are not marked complete, so tissue outside them may be tumour too."
    return ""


class SlideNotice(QWidget):
    """What is amiss with the slide on screen, with a button for each way out."""

    def __init__(self, workspace: Workspace, counter: PartitionCounter, saver: StudySaver) -> None:
        super().__init__()
        self._workspace, self._session, self._counter, self._saver = workspace, workspace.session, counter, saver
        self.text = sentence(role="warning")
        self.name_classes = push_button("Say what they mean…", self._ask_classes, role="primary")
        self.shift = push_button("Shift…", self._ask_offset, "Move the imported outlines; their file is not changed")
        self.accept = push_button("They are right", lambda: self._amend(self._session.case, outlines_checked=True))
        self.complete = push_button("All tumour here is outlined", partial(self._session.editor.set_complete, True))
        buttons = row(self.name_classes, self.shift, self.accept, self.complete, None)
        self._buttons = (self.name_classes, self.shift, self.accept, self.complete)
        for button in self._buttons:
            button.hide()
        self.setLayout(column(self.text, buttons, spacing=5))

    def refresh(self) -> None:
        outcome, case = self._counter.on_screen, self._session.case
        slide = outcome if isinstance(outcome, SlidePartition) else None
        text = why_unused(slide) if slide else fault_text(outcome) if isinstance(outcome, HistoviewError) else ""
        off_tissue = isinstance(outcome, OffTissueError)
        shifted = bool(case and case.record.offset)
        open_ended = bool(slide and slide.tumor and slide.cover.any() and not slide.exhaustive)
        offers = (isinstance(outcome, UnknownClassError), off_tissue or shifted, off_tissue, open_ended)
        say(self.text, text)
        for button, offered in zip(self._buttons, offers, strict=True):
            button.setVisible(offered)
        self.setVisible(bool(text) or shifted)

    def _amend(self, case: Case | None, **changes: object) -> None:
        if case:
            self._saver.save(lambda study: study.amend({case.name: changes}))

    def _ask_classes(self) -> None:
        ask_classes(self._workspace, self._saver, self._counter.unknown_classes())

    def _ask_offset(self) -> None:
        case, slide = self._session.case, self._session.slide
        if not (case and slide):
            return
        boxes = [QDoubleSpinBox(minimum=-_FARTHEST_PX, maximum=_FARTHEST_PX, decimals=0, suffix=" px") for _ in "xy"]

        def fill(offset: Sequence[float]) -> None:
            for box, value in zip(boxes, offset, strict=True):
                box.setValue(value)

        fill(case.record.offset or (0, 0))
        corners = {"From the scanned area": slide.bounds[:2], "From the whole slide": (0, 0)}
        usual = [push_button(text, partial(fill, corner)) for text, corner in corners.items() if any(slide.bounds[:2])]
        meaning = sentence(f"This offset is added to every point of the outlines imported for {case.name}.", "")
        parts = (meaning, form(("To the right", boxes[0]), ("Down", boxes[1])), row(*usual))
        dialog = open_dialog(self._workspace, "Shift the outlines", *parts, buttons=_SAVE_OR_CANCEL, size=(380, 190))
        _on_saving(self._workspace, dialog, lambda: self._amend(case, offset=[box.value() for box in boxes]))


def ask_classes(workspace: Workspace, saver: StudySaver, names: Sequence[str]) -> None:
    """Nothing is chosen beforehand, and a name left unchosen stays unknown."""
    boxes = {name: choices(_ROLES) for name in names}
    rows = SettingsPanel()
    rows.fill(form(*((name or "(no class)", box) for name, box in boxes.items())), None)
    meaning = sentence("What do these outline classes or slide labels mean? The study keeps your answers.", "")
    size = (440, min(190 + 40 * len(names), 560))
    dialog = open_dialog(workspace, "Unknown classes", meaning, rows, buttons=_SAVE_OR_CANCEL, size=size)

    def save() -> None:
        roles = {name: box.currentData() for name, box in boxes.items() if box.currentData()}
        saver.save(lambda now: now.update(lambda settings: changed(settings, classes=settings.classes | roles)))

    _on_saving(workspace, dialog, save)


def _on_saving(workspace: Workspace, dialog: QDialog, save: Callable[[], None]) -> None:
    """Answers about one study must not reach another that was opened meanwhile."""

    def folder() -> object:
        return workspace.slides.study and workspace.slides.study.folder

    asked_about = folder()
    dialog.accepted.connect(lambda: save() if folder() == asked_about else None)
