"""What the benchmarks share: their inputs, timing whole processes, and printing a table."""

import csv
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from histoview.encoders.compute import cores, gpus

MAKE_SLIDES = Path(__file__).resolve().parents[3] / "shared" / "tools" / "make_slides.py"
DATA = Path(os.environ.get("HISTOVIEW_BENCHMARK_DATA", Path(tempfile.gettempdir()) / "histoview-benchmarks"))
COHORTS = {"lymph": ("--patch-size", 96), "breast": ("--patch-size", 50, "--mpp", 4)}
"""What `init` is told of each."""
PLAIN = Path(__file__).with_name("plain.py")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gib: float
    output: str


def python(*words, executable=sys.executable, env=None):
    """Run Python as a whole process. Its peak memory is that of its largest process."""
    started = time.perf_counter()
    command = [executable, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return Run(time.perf_counter() - started, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), output)


def histoview(*words, env=None):
    return python("-P", "-m", "histoview", *words, env=env)


def composed(kind, name, *options):
    """A cohort or a slide, made from public data on first use and kept in `DATA`."""
    tool = MAKE_SLIDES.with_name("make_cohorts.py") if kind in ("breast", "fields", "tcga") else MAKE_SLIDES
    if not (DATA / name).exists():
        if not tool.exists():
            raise SystemExit(f"This benchmark makes its slides with {tool}, which is not there.")
        python(tool, kind, DATA / name, *options)
    return DATA / name


def init(study, cohort, *options, env=None):
    folder = composed(cohort, cohort)
    inputs = ("--labels", folder / "labels.csv", "--annotations", folder / "annotations", *(options or COHORTS[cohort]))
    return histoview("init", study, folder / "slides", *inputs, env=env)


def train_on(cohort, model, recipe="default", *options, env=None):
    """Gives the runs of `init` and of `train detector`. The study is kept beside the model."""
    study = model.with_suffix(".study")
    shutil.rmtree(study, ignore_errors=True)
    return [
        init(study, cohort, *options, env=env),
        histoview("train", "detector", study, "--recipe", recipe, "--out", model, env=env),
    ]


def lymph_detector():
    """The default detector, trained on first use."""
    if not (model := DATA / "lymph-default.hvm").exists():
        train_on("lymph", model)
    return model


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def machine():
    names = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    processor = next((line.partition(": ")[2] for line in names if line.startswith("model name")), platform.processor())
    return f"{processor}, {cores()} cores, {', '.join(gpus()) or 'no GPU'}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print(f"\n{machine()}\n")
    print_row(*cells)
    print("|" + "---|" * len(cells))
