"""The one way that patches reach a network: read on some threads while others compute."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

import numpy as np

from histoview.encoders.compute import DEFAULT, Compute
from histoview.encoders.encoder import Encoder
from histoview.jobs.progress import SILENT, Progress
from histoview.jobs.threads import overlapped

_KEPT_RUNTIMES = 7  # three experts in two precisions, and one encoder
_loaded: "OrderedDict[tuple[object, ...], Runtime]" = OrderedDict()
_loading = threading.Lock()


class Runtime(Protocol):
    """A network ready for patches of one size. Any thread may call it."""

    description: str
    chunk: int
    """How many patches to hand over at once."""
    threads: int
    """How many callers keep it busy, given that they also read the patches."""

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 (N, size, size, 3) -> float32 (N, D)."""


def load_runtime(
    encoder: Encoder,
    size: int,
    compute: Compute = DEFAULT,
    progress: Progress = SILENT,
    examples: Callable[[], np.ndarray] | None = None,
) -> Runtime:
    """The fastest runtime for the device. For int8, `examples` gives the patches to quantise on."""
    device = compute.resolved_device()

    def build() -> Runtime:
        if device == "cpu":
            from histoview.encoders import cpu

            return cpu.load(encoder, size, compute.precision, progress, examples)
        from histoview.encoders.gpu import GpuRuntime

        return GpuRuntime(encoder, size, device, compute.precision)

    return remembered((encoder.key, size, device, compute.precision), build)


def remembered(key: tuple[object, ...], build: Callable[[], Runtime]) -> Runtime:
    """Keep the last few runtimes of this process, so that each slide does not prepare its own."""
    with _loading:
        runtime = _loaded.pop(key, None) or build()
        _loaded[key] = runtime
        if len(_loaded) > _KEPT_RUNTIMES:
            _loaded.popitem(last=False)
        return runtime


def chunks(cells: np.ndarray, runtime: Runtime) -> list[np.ndarray]:
    return [cells[start : start + runtime.chunk] for start in range(0, len(cells), runtime.chunk)]


def encode(runtime: Runtime, pixels: np.ndarray) -> np.ndarray:
    """Features of patches that are already in memory."""
    parts = chunks(np.arange(len(pixels)), runtime)
    return np.concatenate(list(overlapped(lambda rows: runtime(pixels[rows]), parts, runtime.threads)))
