"""Jobs: steps that wait their turn, then run in a worker process under one supervising thread."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Literal

from histoview.errors import Cancelled
from histoview.jobs.worker import Step, Worker

State = Literal["waiting", "running", "done", "failed", "cancelled"]


@dataclass(eq=False)
class Job:
    title: str
    step: Step
    state: State = "waiting"
    result: Any = None
    error: Exception | None = None
    worker: Worker | None = field(default=None, repr=False)


class JobQueue:
    """`listen(job, event)` gets each of a job's progress events and each new `State`, mostly on the supervisor."""

    def __init__(self, listen: Callable[[Job, object], None]) -> None:
        self._listen = listen
        self._jobs: list[Job] = []
        self._waiting: SimpleQueue[Job | None] = SimpleQueue()
        self._changing = threading.RLock()
        self._supervisor = threading.Thread(target=self._supervise, name="histoview jobs", daemon=True)
        self._supervisor.start()

    def unfinished(self) -> list[Job]:
        """The running job, then those that wait."""
        return list(self._jobs)

    def submit(self, job: Job) -> Job:
        with self._changing:
            self._jobs.append(job)
            self._move(job, "waiting")
        self._waiting.put(job)
        return job

    def cancel(self, job: Job) -> None:
        with self._changing:
            if job.state == "waiting":
                self._move(job, "cancelled")
            elif job.worker:
                job.worker.cancel()

    def close(self) -> None:
        """Cancel everything, and return once no process is left."""
        for job in reversed(self.unfinished()):
            self.cancel(job)
        self._waiting.put(None)
        self._supervisor.join()

    def _supervise(self) -> None:
        while job := self._waiting.get():
            try:
                self._run(job)
            except Cancelled:
                self._move(job, "cancelled")
            except Exception as error:
                job.error = error
                self._move(job, "failed")

    def _run(self, job: Job) -> None:
        with self._changing:
            if job.state != "waiting":
                return
            job.worker = Worker(job.step)
            self._move(job, "running")
        job.result = job.worker.wait(lambda event: self._listen(job, event))
        self._move(job, "done")

    def _move(self, job: Job, state: State) -> None:
        with self._changing:
            job.state = state
            if state not in ("waiting", "running"):
                self._jobs.remove(job)
        self._listen(job, state)
