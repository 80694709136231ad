"""Running a step's per-slide work on Dask. Workers must see the slides and the study at the same paths."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import TypeVar

from histoview.errors import HistoviewError
from histoview.jobs.progress import SILENT, Progress

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_TO_CONNECT = 10


def on_cluster(
    title: str, work: Callable[[T, Progress], R], items: Sequence[T], progress: Progress, scheduler: str
) -> list[R]:
    """Dask gives a dead worker's slides to another, and every write is atomic, so nothing is lost with it."""
    try:
        import distributed
        from distributed.utils import silence_logging_cmgr as logging_from
    except ImportError as error:
        raise HistoviewError("A cluster needs Dask: install histoview with its extra `cluster`.") from error
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HistoviewError(f"No Dask scheduler answers at {scheduler}.") from error
    # Losing the scheduler is told below. Dask would log it too, with tracebacks.
    with logging_from(logging.CRITICAL), client, progress.task(title, len(items)) as task:
        if not client.nthreads():
            progress.note(f"The cluster at {scheduler} has no workers yet. Waiting for one.")
        # Closures, since Dask would otherwise look inside dataclass arguments and rebuild them. Each carries `work`:
        # as a shared dependency, it would draw a few long tasks, such as folds, all onto one worker.
        futures = [client.submit(lambda item=item: work(item, SILENT), pure=False) for item in items]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                future.result()
                task.advance()
            return [future.result() for future in futures]
        except (distributed.KilledWorker, CancelledError) as error:
            raise HistoviewError(
                f"The cluster at {scheduler} stopped, or its workers keep dying. Finished slides are kept."
            ) from error
