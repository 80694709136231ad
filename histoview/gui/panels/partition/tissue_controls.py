"""Seeing the tissue mask, and correcting it by drawing."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QWidget

from histoview.gui.model.tools import Trace
from histoview.gui.panels.partition.tissue import OVERLAY, TissueMask
from histoview.gui.style.settings import push_button, sentence
from histoview.gui.style.widgets import column, label, row
from histoview.gui.workspace import Workspace

_ADD, _REMOVE = "add tissue", "remove tissue"
_IDLE = "Only tissue is cut into patches and scored. Corrections are saved as you go."


class TissueControls(QWidget):
    """`instead` names the overlay to go back to when the mask is put away."""

    def __init__(self, workspace: Workspace, instead: str) -> None:
        super().__init__()
        self.editor = editor = workspace.session.documents.tissue
        self._mask = TissueMask(workspace)
        self._workspace, self._overlays, self._instead = workspace, workspace.session.overlays, instead
        self._toolbox = toolbox = workspace.toolbox
        toolbox.tools[_ADD] = Trace("Drag around tissue that was missed. Esc stops.", editor.add, True)
        toolbox.tools[_REMOVE] = Trace("Drag around ink, dirt or a fold to leave out. Esc stops.", editor.remove, True)
        self.shown = QCheckBox("Show the mask")
        self.add = push_button("Add", partial(self._take_up, _ADD), "Draw around tissue that was missed")
        self.remove = push_button("Remove", partial(self._take_up, _REMOVE), "Draw around what is not tissue")
        self.undo = push_button("Undo", editor.undo, "Take back the last correction")
        self.reset = push_button("Reset", editor.reset, "Drop all of this slide's corrections")
        self._hint = sentence()
        for button in (self.add, self.remove):
            button.setCheckable(True)
        buttons = row(self.add, self.remove, self.undo, self.reset, spacing=4)
        self.setLayout(column(row(label("Tissue", "heading"), None, self.shown), buttons, self._hint, spacing=6))
        self.shown.clicked.connect(self._show_mask)
        for signal in (editor.changed, toolbox.changed, self._overlays.changed):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def is_drawing(self) -> bool:
        return self._toolbox.name in (_ADD, _REMOVE)

    def set_active(self, active: bool) -> None:
        self._mask.set_active(active)
        self._refresh()
        if not active:
            self._put_down()

    def _put_down(self) -> None:
        if self.is_drawing:
            self._toolbox.choose("move")

    def _take_up(self, tool: str) -> None:
        self._toolbox.choose("move" if self._toolbox.name == tool else tool)
        self._show_mask(True)
        self._workspace.slide_focus_wanted.emit()

    def _show_mask(self, shown: bool) -> None:
        self._overlays.choose(OVERLAY if shown else self._instead if self._overlays.get(self._instead) else None)
        if not shown:
            self._put_down()

    def _refresh(self) -> None:
        current, ready = self._overlays.current, self.editor.state is not None
        self.shown.setChecked(current is not None and current.name == OVERLAY)
        self.shown.setEnabled(ready)
        for button, tool in ((self.add, _ADD), (self.remove, _REMOVE)):
            button.setEnabled(ready)
            button.setChecked(self._toolbox.name == tool)
        self.undo.setEnabled(self.editor.can_undo)
        self.reset.setEnabled(bool(self.editor.state))
        self._hint.setText(self._toolbox.current.hint if self.is_drawing else _IDLE)
