"""The demo in the window. Its jobs run in this process, to spare five start-ups."""

import shutil

from histoview.errors import Cancelled
from histoview.gui.shell import tour
from histoview.jobs.progress import Progress
from histoview.kinds.detector import PROBABILITY


class InProcess:
    def __init__(self, step):
        self._step, self._cancelled = step, False

    def wait(self, listen):
        if self._cancelled:
            raise Cancelled
        return self._step(progress=Progress(listen, lambda: self._cancelled))

    def cancel(self):
        self._cancelled = True


def test_the_demo_moves_through_the_panels_to_both_kinds_of_result(app, home, session_home, stand_ins, monkeypatch):
    shutil.copytree(session_home / "cache" / "encoders", home / "cache" / "encoders")
    monkeypatch.setattr("histoview.jobs.queue.Worker", InProcess)
    monkeypatch.setattr(tour, "MILLISECONDS_TO_LOOK", 0)
    panels, session = [], app.session
    app.workspace.panel_wanted.connect(panels.append)
    app.workspace.actions["demo"].trigger()
    banner = app.window.findChild(tour.Tour)
    app.window.status.jobs.cancel.click()
    app.until(lambda: banner.stage == "stopped")
    banner.button.click()

    app.until(lambda: banner.stage == "classifier" and "Evidence" in session.overlays.names, 300)
    assert list(dict.fromkeys(panels)) == ["Partition", "Sample", "Train", "Review"]
    assert (banner.isVisible(), session.case.record.split) == (True, "test")
    assert app.window.toolBarBreak(banner)
    banner.button.click()
    app.until(lambda: PROBABILITY in session.overlays.names)
    session.slides.clear()
    assert not banner.isVisible()
