"""Steps for worker processes, which must be able to import them."""

import os
import threading

from histoview.errors import HistoviewError
from histoview.jobs.batch import Batch, Problem


def count(progress):
    progress.note("counting")
    return sum(progress.each("Counting", range(4)))


def wait_for_ever(progress):
    progress.note("waiting")
    threading.Event().wait()


def refuse(progress):
    raise HistoviewError("No.")


def crash(progress):
    os._exit(3)


def run_out_of_memory(progress):
    raise RuntimeError("CUDA out of memory.")


def lose_two_slides(progress):
    return Batch({}, tuple(Problem(name, "missing", f"{name} is gone.") for name in "ab"))
