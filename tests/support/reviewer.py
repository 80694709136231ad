"""A window in a process of its own, to be killed: `python -m tests.support.reviewer STUDY SLIDE`.

It rejects the slide's first finding with the keyboard, says so once that is saved, and stays open.
"""

import sys
import time
from pathlib import Path

from qtpy.QtWidgets import QApplication

from tests.support.window import Driver


class Bot:
    def waitUntil(self, condition, timeout):
        deadline = time.monotonic() + timeout / 1000
        while not condition():
            assert time.monotonic() < deadline
            QApplication.processEvents()
            time.sleep(0.005)


if __name__ == "__main__":
    app = Driver(Bot())
    app.open(Path(sys.argv[1]))
    app.session.show(sys.argv[2])
    app.until(lambda: app.workspace.findings.entries and app.workspace.review.review)
    app.press("J", "D")
    print("rejected", flush=True)
    app.until(lambda: False, 60)
