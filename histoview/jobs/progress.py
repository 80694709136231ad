"""How a step reports what it is doing, and learns that it should stop."""

import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from histoview.errors import Cancelled

T = TypeVar("T")

_SECONDS_BETWEEN_TICKS = 0.1


@dataclass(frozen=True)
class Tick:
    """How far a task has come. `depth` is 0 for the outermost task."""

    title: str
    done: float
    total: float
    seconds_left: float | None
    depth: int
    finished: bool = False


@dataclass(frozen=True)
class Note:
    """Something that the user should be told, though the step goes on."""

    text: str


@dataclass(frozen=True)
class Epoch:
    """One point of a training curve. `score` is an AUC or an accuracy on validation patients."""

    curve: str
    number: int
    loss: float
    score: float | None


@dataclass(frozen=True)
class Phase:
    """The part of a training that begins now, by which its time is estimated: encoding, training, scoring or rest."""

    name: str


class Task:
    """A counted piece of work; see `Progress.task`."""

    def __init__(self, progress: "Progress", title: str, total: float, depth: int) -> None:
        self.title = title
        self._progress, self._total, self._depth = progress, total, depth
        self._done = self._skipped = self._reported = 0.0
        self._started = time.monotonic()

    def advance(self, amount: float = 1) -> None:
        """Count work done. Raises `Cancelled` if the user has asked to stop."""
        self._done += amount
        self._progress.check()
        if time.monotonic() - self._reported >= _SECONDS_BETWEEN_TICKS:
            self.report()

    def skip(self, amount: float = 1) -> None:
        """Count work that an earlier run did, so that it does not flatter the time left."""
        self._skipped += amount
        self.advance(amount)

    def report(self, finished: bool = False) -> None:
        self._reported = time.monotonic()
        worked = self._done - self._skipped
        left = (self._reported - self._started) / worked * max(self._total - self._done, 0) if worked else None
        self._progress.publish(Tick(self.title, self._done, self._total, left, self._depth, finished))


class Progress:
    """Passed to every slow step. `listen` gets each event; `cancelled` is asked at each advance."""

    def __init__(
        self, listen: Callable[[object], None] | None = None, cancelled: Callable[[], bool] | None = None
    ) -> None:
        self._listen, self._cancelled = listen, cancelled
        self._depth = 0

    def publish(self, event: object) -> None:
        if self._listen:
            self._listen(event)

    def note(self, text: str) -> None:
        self.publish(Note(text))

    def check(self) -> None:
        if self._cancelled and self._cancelled():
            raise Cancelled

    @contextmanager
    def task(self, title: str, total: float = 0) -> Iterator[Task]:
        """A task of `total` units, or of unknown length if that is 0. Tasks nest."""
        self.check()
        task = Task(self, title, total, self._depth)
        task.report()
        self._depth += 1
        try:
            yield task
        finally:
            self._depth -= 1
            task.report(finished=True)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self.publish(Phase(name))
        yield
        self.publish(Phase("rest"))

    def aside(self) -> "Progress":
        """For brief work that runs beside other work. Its tasks are reported only as they finish."""

        def pass_on(event: object) -> None:
            if not isinstance(event, Tick) or event.finished:
                self.publish(event)

        other = Progress(pass_on, self._cancelled)
        other._depth = self._depth
        return other

    def each(self, title: str, items: Iterable[T]) -> Iterator[T]:
        with self.task(title, len(items) if isinstance(items, Sized) else 0) as task:
            for item in items:
                yield item
                task.advance()


SILENT = Progress()


def time_left(tick: Tick) -> str:
    return "" if tick.seconds_left is None or not tick.total else f"{duration(tick.seconds_left)} left"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
