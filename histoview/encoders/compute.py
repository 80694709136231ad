"""Where and how precisely networks run."""

import ctypes
import os
import platform
import re
import sys
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import psutil

from histoview.errors import HistoviewError

# An idle OpenMP thread spins for milliseconds by default. When anything else wants a core, that makes torch
# tens of times slower. It is read once, as torch loads, and every path to torch comes through here first.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

Precision = Literal["auto", "float32", "int8"]


@dataclass(frozen=True)
class Compute:
    """`device` is auto, cpu, mps, cuda (every GPU) or cuda:N. `scheduler` is the address of a Dask cluster.

    `auto` precision is bfloat16 or float16 where the hardware has it; `float32` takes no shortcut at all.
    """

    device: str = "auto"
    precision: Precision = "auto"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise HistoviewError(f"There is no device '{self.device}'. Use auto, cpu, cuda, cuda:N or mps.")
        if self.precision not in get_args(Precision):
            raise HistoviewError(f"There is no precision '{self.precision}'. Use auto, float32 or int8.")

    def resolved_device(self) -> str:
        """The device on this machine. torch, which is slow to import, is asked only if there may be a GPU."""
        if self.device == "cpu":
            return "cpu"
        found = gpus()
        if self.device == "auto":
            return found[0].partition(":")[0] if found else "cpu"
        if not any(self.device in (gpu, gpu.partition(":")[0]) for gpu in found):
            raise HistoviewError(f"The device '{self.device}' is not available here. Use auto or cpu.")
        return self.device


DEFAULT = Compute()


def may_have_gpu() -> bool:
    """Whether there is an NVIDIA driver or Apple silicon: a quick look that imports nothing."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


@cache
def gpus() -> tuple[str, ...]:
    if not may_have_gpu():
        return ()
    import torch

    if torch.cuda.is_available():
        return tuple(f"cuda:{index}" for index in range(torch.cuda.device_count()))
    return ("mps",) if torch.backends.mps.is_available() else ()


def cores() -> int:
    """The processors that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
