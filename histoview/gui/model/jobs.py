"""The window's jobs: steps in a worker process, heard from on the main thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from psygnal import Signal

from histoview.gui.background import Runner
from histoview.gui.model.messages import Message, Messages
from histoview.jobs.batch import Problem
from histoview.jobs.progress import Note, Tick
from histoview.jobs.queue import Job, JobQueue
from histoview.jobs.worker import Step


@dataclass(frozen=True)
class _Callbacks:
    done: Callable[[Any], object] | None
    on_event: Callable[[object], object] | None
    failed: Callable[[Exception], object] | None


class Jobs:
    """`changed` comes when a job is added, starts or ends, and `ticked` when `ticks` has changed.

    `ticks` holds the running job's tasks, outermost first.
    """

    changed = Signal()
    ticked = Signal()

    def __init__(self, runner: Runner, messages: Messages) -> None:
        self.ticks: list[Tick] = []
        self._messages = messages
        self._callbacks: dict[Job, _Callbacks] = {}
        self._queue = JobQueue(lambda job, event: runner.post(partial(self._hear, job, event)))

    @property
    def unfinished(self) -> list[Job]:
        """The running job, then those that wait."""
        return list(self._callbacks)

    def submit(
        self,
        title: str,
        step: Step,
        done: Callable[[Any], object] | None = None,
        *,
        on_event: Callable[[object], object] | None = None,
        failed: Callable[[Exception], object] | None = None,
    ) -> Job:
        """Queue `step`, which should come from a module that does not import Qt.

        `on_event` gets what the step publishes, and each new state, "cancelled" included. The user is shown the
        step's notes, its result's `problems` and, unless `failed` takes it, its error.
        """
        job = Job(title, step)
        self._callbacks[job] = _Callbacks(done, on_event, failed)
        self._queue.submit(job)
        self.changed.emit()
        return job

    def cancel(self, job: Job) -> None:
        self._queue.cancel(job)

    def abandon(self, job: Job) -> None:
        """Cancel it, and call none of its callbacks, even if it has just ended."""
        if job in self._callbacks:
            self._callbacks[job] = _Callbacks(None, None, None)
            self.cancel(job)

    def close(self) -> None:
        """Stop every job, and return once no process is left."""
        self._callbacks.clear()
        self._queue.close()

    def _hear(self, job: Job, event: object) -> None:
        if (callbacks := self._callbacks.get(job)) is None:
            return
        if isinstance(event, Tick):
            self.ticks = self.ticks[: event.depth] + ([] if event.finished else [event])
            self.ticked.emit()
        elif isinstance(event, Note):
            self._messages.tell(event.text)
        elif isinstance(event, str) and event not in ("waiting", "running"):
            self._end(job, callbacks)
            return
        if callbacks.on_event:
            callbacks.on_event(event)
        if isinstance(event, str):
            self.changed.emit()

    def _end(self, job: Job, callbacks: _Callbacks) -> None:
        if job.worker:
            self.ticks = []
        del self._callbacks[job]
        try:
            if callbacks.on_event:
                callbacks.on_event(job.state)
            if job.error:
                (callbacks.failed or self._messages.error)(job.error)
            elif job.state == "done":
                self._report(job.title, getattr(job.result, "problems", ()))
                if callbacks.done:
                    callbacks.done(job.result)
        finally:
            self.changed.emit()

    def _report(self, title: str, problems: Sequence[Problem]) -> None:
        if len(problems) == 1:
            self._messages.posted.emit(Message(problems[0].message, is_error=True))
        elif problems:
            text = f"{title}: {len(problems):,} slides had a problem. {problems[0].message}"
            details = "\n".join(problem.message for problem in problems)
            self._messages.posted.emit(Message(text, is_error=True, details=details))
