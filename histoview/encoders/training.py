"""The one loop that trains a network on patches: experts and fine-tuned encoders both use it."""

import contextlib
import ctypes
import math
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from histoview.encoders import augment
from histoview.encoders.checkpoint import restore, save
from histoview.encoders.encoder import Encoder
from histoview.encoders.network import Network, weights_of
from histoview.encoders.schedule import Schedule, one_cycle
from histoview.errors import HistoviewError
from histoview.jobs.progress import SILENT, Epoch, Progress
from histoview.jobs.threads import overlapped

_PIXELS_A_PASS = {"cpu": 16 * 256 * 256, "mps": 32 * 256 * 256, "cuda": 128 * 256 * 256}


@dataclass(frozen=True)
class Lesson:
    """What a network is to learn, and how its progress is judged."""

    title: str
    pixels: np.ndarray
    """uint8 (N, size, size, 3); may be mapped from disk."""
    targets: np.ndarray
    """What `loss` compares with, one row a patch."""
    epochs: Sequence[np.ndarray]
    """For each epoch, the rows that it trains on."""
    outputs: int
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    """(logits, targets) -> the mean loss."""
    held_out: np.ndarray
    score: Callable[[np.ndarray, np.ndarray], float | None]
    """(logits, targets) of the `held_out` rows -> the point on the curve."""


@dataclass(frozen=True)
class Trained:
    """The network, the linear head on its features (`weight`, `bias`), and the curve."""

    encoder: Encoder
    head: dict[str, np.ndarray]
    curve: list[Epoch]


def train(
    start: Encoder,
    lesson: Lesson,
    schedule: Schedule,
    *,
    seed: int,
    device: str,
    checkpoint: Path | None = None,
    progress: Progress = SILENT,
) -> Trained:
    """Train, going on from `checkpoint` if there is one. A resumed run ends as an unbroken one would."""
    _reuse_freed_memory()
    torch.manual_seed(seed)
    trainer = _Trainer(start, lesson, schedule, torch.device(device))
    curve = restore(checkpoint, trainer.model, trainer.optimiser) if checkpoint else []
    for point in curve:
        progress.publish(point)
    with progress.task(lesson.title, sum(map(len, lesson.epochs))) as task:
        task.skip(sum(map(len, lesson.epochs[: len(curve)])))
        for number in range(len(curve), len(lesson.epochs)):
            task.title = f"{lesson.title}, epoch {number + 1} of {len(lesson.epochs)}"
            loss = trainer.epoch(number, np.random.default_rng([seed, number]), task.advance)
            if not math.isfinite(loss):
                raise HistoviewError(f"{lesson.title} diverged: its loss is not finite. No model was saved.")
            curve.append(Epoch(lesson.title, number + 1, loss, trainer.score()))
            if checkpoint:
                save(checkpoint, trainer.model, trainer.optimiser, curve)
            progress.publish(curve[-1])
    encoder = Encoder(start.card, weights_of(trainer.network.body), start.seen)
    return Trained(encoder, weights_of(trainer.head), curve)


class _Trainer:
    def __init__(self, start: Encoder, lesson: Lesson, schedule: Schedule, device: torch.device) -> None:
        self.lesson, self.schedule, self.device = lesson, schedule, device
        self.network = Network(start)
        self.head = nn.Linear(start.card.dimensions, lesson.outputs)
        self.model = nn.Sequential(self.network, self.head)
        self.model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.frozen = [part for name, part in self.network.body.named_modules() if name in schedule.frozen]
        for part in self.frozen:
            part.requires_grad_(False)
        kind = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}[schedule.optimiser]
        learning = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimiser = kind(learning, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
        side = max(lesson.pixels.shape[1], start.card.input_size or 0)
        self.at_once = max(8, _PIXELS_A_PASS[device.type] // side**2)
        self.mixed = _has_bfloat16(device)
        torch.backends.cudnn.benchmark = True

    def epoch(self, number: int, rng: np.random.Generator, advance: Callable[[int], None]) -> float:
        torch.manual_seed(int(rng.integers(2**31)))
        self.model.train()
        for part in self.frozen:
            part.eval()
        rows = rng.permutation(self.lesson.epochs[number])
        batches = np.array_split(rows, max(1, round(len(rows) / self.schedule.batch)))
        total = torch.zeros((), device=self.device)
        for step, (pixels, targets) in enumerate(overlapped(self._fetch, batches, 2)):
            self._set_rate((number + (step + 0.5) / len(batches)) / len(self.lesson.epochs))
            self.optimiser.zero_grad()
            passes = math.ceil(len(pixels) / self.at_once)
            for some, their in zip(pixels.tensor_split(passes), targets.tensor_split(passes), strict=True):
                loss = self._loss(some, their, rng)
                (loss * len(some) / len(pixels)).backward()
                total += loss.detach() * len(some)
                advance(len(some))
            self.optimiser.step()
        return float(total) / len(rows)

    @torch.inference_mode()
    def score(self) -> float | None:
        rows = self.lesson.held_out
        if not len(rows):
            return None
        self.model.eval()
        logits = torch.cat([self._forward(some) for some in self._fetch(rows)[0].split(self.at_once)])
        return self.lesson.score(logits.cpu().numpy(), self.lesson.targets[rows])

    def _fetch(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        pixels, targets = (
            torch.from_numpy(self.lesson.pixels[rows]),
            torch.from_numpy(self.lesson.targets[rows]),
        )
        if self.device.type == "cuda":
            return pixels.pin_memory().to(self.device, non_blocking=True), targets.to(self.device)
        return pixels.to(self.device), targets.to(self.device)

    def _loss(self, pixels: torch.Tensor, targets: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        if self.schedule.turn:
            pixels = augment.turned(pixels)
        if self.schedule.stain:
            pixels = augment.restained(pixels, self.schedule.stain, rng)
        return self.lesson.loss(self._forward(pixels), targets)

    def _forward(self, pixels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device.type, torch.bfloat16) if self.mixed else contextlib.nullcontext():
            return self.model(pixels).float()

    def _set_rate(self, done: float) -> None:
        if self.schedule.one_cycle:
            for group in self.optimiser.param_groups:
                group["lr"] = self.schedule.learning_rate * one_cycle(done)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether it is done in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faulting them in again is half of a CPU step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 1 << 30)
