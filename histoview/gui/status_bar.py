"""The status bar: jobs and the tool's hint on the left, what is under the cursor on the right."""

from qtpy.QtWidgets import QSizePolicy, QStatusBar

from histoview.gui.panels.controls import CursorReadout
from histoview.gui.shell.job_status import JobStatus
from histoview.gui.style.widgets import holding, label, row
from histoview.gui.workspace import Workspace


class StatusBar(QStatusBar):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(sizeGripEnabled=False)
        self._workspace = workspace
        self.jobs = JobStatus(workspace)
        self.hint, self.readout = label(role="muted"), CursorReadout(workspace)
        self.hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.addPermanentWidget(holding(row(self.jobs)))
        self.addPermanentWidget(self.hint, 1)
        self.addPermanentWidget(self.readout)
        workspace.toolbox.changed.connect(self._set_hint)
        workspace.session.slide_changed.connect(self._set_hint)
        workspace.slides.searching.connect(self._show_search)

    def _show_search(self, searching: bool) -> None:
        self._set_hint()
        if searching:
            self.hint.setText("Looking for slides…")

    def _set_hint(self) -> None:
        self.hint.setText(self._workspace.toolbox.current.hint if self._workspace.session.slide else "")
