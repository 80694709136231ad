"""Panning while a detector trains in a job, beside the same pans on an idle machine, and how soon Cancel acts.

    python -m tests.benchmarks.jobs STUDY [--slide large.tif] [--pans 100]

The study is copied first. Run `histoview sample STUDY` beforehand, or the job has to encode its slides.
"""

import argparse
import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from qtpy.QtWidgets import QApplication

from tests.benchmarks.harness import print_header, print_row
from tests.benchmarks.viewer_trials import CANVAS, App, pause
from tests.support.screen import screen


def pan_times(app, slide, pans):
    """Milliseconds to a sharp frame for steps of a fifth of the view, round a circle at full resolution."""
    app.open(slide)
    app.wait_for(lambda: app.session.slide and app.session.slide.path == slide and app.is_sharp())
    radius = 0.3 * min(app.size)
    angles = np.arange(pans) * min(CANVAS[0] / 5 / radius, 1)
    centres = np.array(app.size) / 2 + radius * np.c_[np.cos(angles), np.sin(angles)]
    times = np.array([app.watch.time(partial(app.look, centre, 1), app.is_sharp) for centre in centres])
    app.close()
    return times


def measure(folder, slide, pans):
    from histoview.study.study import Study
    from histoview.workflows.training.training_request import TrainingRequest, run_request

    app, slide = App("wall"), slide or Study.open(folder).cases[0].path
    jobs = app.window.workspace.jobs
    pan_times(app, slide, 10)  # warms up
    idle = pan_times(app, slide, pans)
    job = jobs.submit(
        "Training", partial(run_request, folder, TrainingRequest(kind="detector"), app.window.workspace.compute)
    )
    app.wait_for(
        lambda: not jobs.unfinished or any(tick.title.startswith("Training") and tick.done for tick in jobs.ticks)
    )
    busy = pan_times(app, slide, pans)
    if job.state != "running":
        raise SystemExit(f"The job did not last through the pans: {job.error or 'use a larger study'}")
    started = time.perf_counter()
    jobs.cancel(job)
    while jobs.unfinished or psutil.pid_exists(job.worker.pid):
        pause(1)
    cancelling = time.perf_counter() - started
    app.window.close()

    print_header("Pans", "Median, ms", "95th percentile, ms", "Under twice the idle median")
    for name, times in (("Idle", idle), ("While training", busy)):
        share = np.mean(times < 2 * np.median(idle))
        print_row(name, f"{np.median(times):.0f}", f"{np.percentile(times, 95):.0f}", f"{share:.0%}")
    print(f"\nFrom Cancel until the worker is gone and the window knows it: {cancelling * 1000:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--slide", type=lambda text: Path(text).resolve(), help="to pan on; else the study's first")
    parser.add_argument("--pans", type=int, default=100)
    options = parser.parse_args()
    from histoview.files import user_folder

    networks = user_folder("cache")
    with screen(), tempfile.TemporaryDirectory() as scratch:
        os.environ["HISTOVIEW_HOME"] = str(home := Path(scratch) / "home")
        if networks.exists():
            shutil.copytree(networks, home / "cache", ignore=shutil.ignore_patterns("demo-*", "results"))
        left_out = shutil.ignore_patterns("models", "training", "results")
        measure(shutil.copytree(options.study, Path(scratch) / "study", ignore=left_out), options.slide, options.pans)
        QApplication.instance().shutdown()  # before its screen goes


if __name__ == "__main__":
    main()
