"""What a command prints: progress on standard error, and its result as text or JSON on standard output."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any

import typer

from histoview.jobs.batch import Problem
from histoview.jobs.progress import Note, Progress, Tick, time_left

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LOG_LINES = 10


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Bars on a terminal; in a log, a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn
    from rich.progress import Progress as Bars

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    left = TextColumn("{task.fields[left]}")
    with Bars(*columns, left, console=console, transient=True, disable=not console.is_terminal) as bars:
        yield Progress(_Display(bars))


class _Display:
    def __init__(self, bars: "rich.progress.Progress") -> None:
        self._bars = bars
        self._open: dict[int, rich.progress.TaskID] = {}
        self._logged = time.monotonic()

    def __call__(self, event: object) -> None:
        if isinstance(event, Note):
            self._bars.console.print(event.text)
        elif isinstance(event, Tick):
            self._log(event) if self._bars.disable else self._draw(event)

    def _draw(self, tick: Tick) -> None:
        if tick.depth not in self._open:
            self._open[tick.depth] = self._bars.add_task(tick.title, total=tick.total or None, left="")
        title = "  " * tick.depth + tick.title
        self._bars.update(self._open[tick.depth], description=title, completed=tick.done, left=time_left(tick))
        if tick.finished:
            self._bars.remove_task(self._open.pop(tick.depth))

    def _log(self, tick: Tick) -> None:
        if tick.total and not tick.finished and time.monotonic() - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            self._bars.console.print(f"{tick.title}: {tick.done / tick.total:.0%} {time_left(tick)}")


def finish(as_json: bool, result: Mapping[str, Any], lines: Iterable[str], problems: Sequence[Problem] = ()) -> None:
    """Print the result. Bad slides are named on standard error, and make the exit status 1."""
    typer.echo(json.dumps({**result, "problems": problems}, default=_plain) if as_json else "\n".join(lines))
    for problem in problems:
        typer.echo(f"{problem.slide}: {problem.status}. {problem.message}", err=True)
    if problems:
        raise typer.Exit(1)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned lines: the first column to the left, the others to the right."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def _plain(value: Any) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return value.tolist() if hasattr(value, "tolist") else str(value)
