"""Kill `embed`, `train` and `predict` at random moments, and check that a rerun gives the clean result.

    python -m tests.fuzz.kills [KILLS]

It uses the tests' tiny networks, so that most kills land in reading, writing and bookkeeping.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py

from histoview.study.models import models_of
from histoview.study.study import Study
from tests.support.cohort import make_study, write_cohort
from tests.support.encoders import install_stand_ins


def contents(folder):
    """Every file, scratch files too. The kept arrays are zip files, which record when they were written."""

    def content(path):
        if path.suffix != ".h5":
            return path.suffix == ".npz" or path.read_bytes()
        with h5py.File(path) as file:
            return file["features"][:].tobytes(), file["coords"][:].tobytes()

    return {path.relative_to(folder): content(path) for path in folder.rglob("*") if path.is_file()}


def finishes(words, seconds=None):
    try:
        subprocess.run(
            [sys.executable, "-m", "histoview", *map(str, words)], timeout=seconds, check=True, capture_output=True
        )
    except subprocess.TimeoutExpired:
        return False
    return True


def main(kills):
    with tempfile.TemporaryDirectory() as scratch:
        root, rng = Path(scratch), random.Random(0)
        os.environ["HISTOVIEW_HOME"] = str(root / "home")
        install_stand_ins()
        cohort, out, study = write_cohort(root / "cohort"), root / "out", root / "study"
        commands = {
            "train": ("train", "detector", study, "--recipe", "quick", "--out", out / "model.hvm"),
            "embed": ("embed", cohort / "slides", "--patch-size", 32, "--out", out),
            "predict": ("predict", root / "model.hvm", cohort / "slides", "--out", out),
        }

        def start_afresh():
            for folder in (out, study):
                shutil.rmtree(folder, ignore_errors=True)
            make_study(study, cohort)

        for number, (name, words) in enumerate(commands.items()):
            start_afresh()
            started = time.perf_counter()
            finishes(words)
            seconds, clean, left = time.perf_counter() - started, contents(out), len(range(number, kills, 3))
            if name == "train":
                shutil.copy(out / "model.hvm", root)
            while left > 0:
                start_afresh()
                before = left
                while left > 0 and not finishes(words, seconds * rng.uniform(0.15, 0.8)):
                    left -= 1
                    Study.open(study)
                seconds *= 1 if left < before else 0.7  # it was timed while the machine was busier
                finishes(words)
                assert contents(out) == clean, name
                assert len(models_of(Study.open(study))) == (name == "train")
            print(f"{name}: {len(range(number, kills, 3))} kills, and every rerun gave the clean result", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
