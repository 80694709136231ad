import errno
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import h5py
import pytest

from histoview.errors import HistoviewError
from histoview.manifest import MANIFEST
from histoview.study.study import Study
from histoview.workflows.patching.embed import embed
from histoview.workflows.patching.sample import sample_study
from histoview.workflows.prediction import outputs
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from tests.support.cohort import SPEC

COMMAND = [sys.executable, "-m", "histoview"]


@contextmanager
def room_for(size):
    """Writing past `size` bytes fails, as on a full disk."""
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.suffix != ".entry")


def test_a_kill_in_the_middle_of_a_write_leaves_nothing_to_clean_up(cohort, tmp_path):
    words = ["embed", cohort / "slides/s01.tif", cohort / "slides/s02.tif", "--patch-size", "32", "--out", tmp_path]
    dying = "import os, sys, h5py, histoview.cli.main as m; h5py.Dataset.resize = lambda *a, **k: os._exit(9); m.main()"
    embed(words[1:2], tmp_path, patches=SPEC)
    finished = (tmp_path / "s01.h5").stat().st_mtime_ns
    assert subprocess.run([sys.executable, "-c", dying, *words]).returncode == 9
    embed(words[1:3], tmp_path, patches=SPEC)
    assert names_in(tmp_path) == [MANIFEST, f"{MANIFEST}/lock", "s01.h5", "s02.h5"]
    assert (tmp_path / "s01.h5").stat().st_mtime_ns == finished
    with h5py.File(tmp_path / "s02.h5") as file:
        assert file["features"][:].any(axis=1).all()


def test_a_full_disk_is_a_clear_error_and_loses_nothing(study, trained, tmp_path):
    slides = [study.case("s11")]
    steps = [
        lambda: study.set(seed=1),
        lambda: sample_study(study),
        lambda: embed(slides, tmp_path / "out", patches=SPEC),
        lambda: predict(trained.model, slides, tmp_path / "out"),
    ]
    for step in steps:
        before = Study.open(study.folder)
        with pytest.raises(HistoviewError, match=f"Could not write .*{os.strerror(errno.EFBIG)}"), room_for(2000):
            step()
        assert Study.open(study.folder) == before
        step()
    assert not [name for name in names_in(tmp_path) if name.endswith(".partial")]


def test_a_drive_that_vanishes_costs_no_finished_result(trained, own_cohort, tmp_path, monkeypatch):
    slides, write = sorted((own_cohort / "slides").iterdir())[:2], outputs.write_slide_files

    def write_then_unplug(*arguments):
        write(*arguments)
        own_cohort.rename(tmp_path / "unplugged")

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "write_slide_files", write_then_unplug)
        assert [problem.status for problem in predict(trained.model, slides, tmp_path / "out").problems] == ["missing"]
    assert len(predict(trained.model, slides, tmp_path / "out").problems) == 2
    assert read_result(tmp_path / "out", "s01").label == "tumor"
    (tmp_path / "unplugged").rename(own_cohort)
    assert not predict(trained.model, slides, tmp_path / "out").problems


def test_two_processes_on_one_study_agree(study, tmp_path):
    both = [subprocess.Popen([*COMMAND, "export", "patches", study.folder, tmp_path / name]) for name in "ab"]
    assert [process.wait() for process in both] == [0, 0]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_two_processes_predict_overlapping_slides_into_one_folder(trained, cohort, tmp_path):
    slides, words = sorted((cohort / "slides").iterdir()), [*COMMAND, "predict", trained.model.path, "--out", tmp_path]
    both = [subprocess.Popen([*words, *some]) for some in (slides[:10], slides[:6] + slides[10:])]
    assert [process.wait() for process in both] == [0, 0]
    assert len((tmp_path / "slides.csv").read_text().splitlines()) == 1 + len(slides)
    assert not predict(trained.model, slides, tmp_path, each_expert=True).problems


def test_a_full_run_opens_no_network_connection(study, cohort, tmp_path):
    script = f"""
import os, sys
def refuse(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, details, flush=True)
        os._exit(7)
sys.addaudithook(refuse)
import histoview
from histoview.detector.recipe import RECIPES
recipe = RECIPES["quick"].model_copy(update={{"screen": True, "single_expert": True}})
study = histoview.Study.open({str(study.folder)!r})
model = histoview.train_detector(study, recipe=recipe).model
print(len(histoview.predict(model, study.cases_in("test"), {str(tmp_path / "out")!r}).results))
"""
    environment = {name: value for name, value in os.environ.items() if name != "CI"}  # CI silences some telemetry
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout) == (0, "4\n"), done.stderr
