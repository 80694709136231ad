"""Run the demo in the real window, and keep the manual's pictures of it in resources/screenshots.

python -m tests.screenshots [FOLDER]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.support.screen import screen

SIZE = (1366, 768)


def main(folder):
    started = time.monotonic()
    from qtpy.QtCore import QEventLoop, QTimer

    from histoview.gui.app import start
    from histoview.gui.shell import starting
    from histoview.gui.shell.tour import Tour

    def pause(seconds):
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    window = start()
    window.resize(*SIZE)
    workspace = window.workspace
    starting.run_demo(workspace, None, 0)
    tour = window.findChild(Tour)
    scenes = {
        "partition": lambda: tour.stage == "partition",
        "sample": lambda: tour.stage == "sample",
        "train": lambda: tour.stage == "train" and len(workspace.trainer.curves) >= 8,
        "review": lambda: tour.stage == "detector" and workspace.session.result,
        "classifier": lambda: tour.stage == "classifier" and not workspace.jobs.unfinished,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, has_come in scenes.items():
        while not has_come():
            assert tour.stage != "stopped"
            pause(0.1)
        print(f"{name}: after {time.monotonic() - started:.0f} s", flush=True)
        pause(1 if name == "train" else 4)
        window.grab().save(str(folder / f"{name}.png"))
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, screen():
        os.environ["HISTOVIEW_HOME"] = home
        main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "resources" / "screenshots")
        os._exit(0)  # Qt must not outlive the private screen
