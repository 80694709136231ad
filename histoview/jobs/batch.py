"""Doing the same work on many slides, here or on a cluster. A bad slide is reported and the rest go on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Generic, Protocol, TypeVar

from histoview.errors import SlideError
from histoview.jobs.progress import Progress
from histoview.jobs.threads import overlapped

_SMALL_AT_ONCE = 3


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Problem:
    """Why a slide has no result, or only part of one. `message` names the slide."""

    slide: str
    status: str
    message: str


@dataclass(frozen=True)
class Batch(Generic[R]):
    """What came of each slide, by name and in the order given."""

    results: dict[str, R]
    problems: tuple[Problem, ...]


def each_slide(
    title: str,
    work: Callable[[Item, Progress], R],
    slides: Sequence[Item],
    progress: Progress,
    scheduler: str | None = None,
    is_small: Callable[[Item], bool] | None = None,
) -> Batch[R]:
    outcomes = list(each(title, partial(_guarded, work), slides, progress, scheduler, is_small))
    return Batch(
        {slide.name: o for slide, o in zip(slides, outcomes, strict=True) if not isinstance(o, Problem)},
        tuple(outcome for outcome in outcomes if isinstance(outcome, Problem)),
    )


def each(
    title: str,
    work: Callable[[T, Progress], R],
    items: Sequence[T],
    progress: Progress,
    scheduler: str | None = None,
    is_small: Callable[[T], bool] | None = None,
) -> Iterator[R]:
    """`work` for every item, in order. With a `scheduler` it runs on that Dask cluster, so it must pickle.

    Items that are small cannot keep the processor busy alone, so a few of them run at once.
    """
    if scheduler:
        from histoview.jobs.cluster import on_cluster

        return iter(on_cluster(title, work, items, progress, scheduler))
    return _here(title, work, items, progress, is_small or (lambda _: False))


def _here(
    title: str, work: Callable[[T, Progress], R], items: Sequence[T], progress: Progress, is_small: Callable[[T], bool]
) -> Iterator[R]:
    def outcomes() -> Iterator[R]:
        for small, (first, *rest) in groupby(items, is_small):
            yield work(first, progress)  # alone, since it may have a network to prepare and report on
            if small:
                yield from overlapped(lambda item: work(item, progress.aside()), rest, _SMALL_AT_ONCE)
            else:
                yield from (work(item, progress) for item in rest)

    with progress.task(title, len(items)) as task:
        for outcome in outcomes():
            yield outcome
            task.advance()


def _guarded(work: Callable[[Item, Progress], R], slide: Item, progress: Progress) -> R | Problem:
    try:
        return work(slide, progress)
    except SlideError as error:
        return Problem(slide.name, error.status, str(error))
