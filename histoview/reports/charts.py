"""Line charts as SVG pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from histoview.reports.page import Figure, data_uri, template

COLOURS = ("#5b48d9", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#0072b2", "#8c6d31", "#444444")
_WIDTH, _HEIGHT = 330, 232
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 320, 8, 194
_LEGEND_ROW, _LEGEND_LETTERS = 15, 24


@dataclass(frozen=True)
class Line:
    name: str
    x: ArrayLike
    y: ArrayLike
    dots: bool = False


@dataclass(frozen=True)
class Axis:
    """It runs from its first tick to its last."""

    title: str
    ticks: Sequence[float] = (0, 0.2, 0.4, 0.6, 0.8, 1)

    @classmethod
    def reaching(cls, title: str, highest: float, least_step: float = 1e-6) -> "Axis":
        """From 0, in round steps."""
        rough = max(highest / 5, least_step)
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
        return cls(title, [step * number for number in range(max(math.ceil(highest / step), 1) + 1)])

    def place(self, values: ArrayLike, start: float, end: float) -> np.ndarray:
        return np.interp(np.asarray(values, float), (self.ticks[0], self.ticks[-1]), (start, end)).round(1)


def chart(title: str, lines: Sequence[Line], x: Axis, y: Axis, caption: str = "", diagonal: bool = False) -> Figure:
    """Lines are named in a legend, unless there are more than colours. Lines of one name share a colour."""
    colours = dict(zip(dict.fromkeys(line.name for line in lines), cycle(COLOURS), strict=False))
    named = [name for name in colours if name] if len(colours) <= len(COLOURS) else []
    height = _HEIGHT + _LEGEND_ROW * math.ceil(len(named) / 2)

    def points(line: Line) -> list[list[float]]:
        """A curve of a million patches needs no more points than it crosses pixels."""
        places = np.column_stack([x.place(line.x, _LEFT, _RIGHT), y.place(line.y, _BOTTOM, _TOP)])
        moved = np.diff(np.rint(places * 2), axis=0, prepend=np.inf).any(axis=1)
        return places[moved].tolist()

    svg = template("chart.svg").render(
        width=_WIDTH,
        height=height,
        box=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        x=x,
        y=y,
        x_ticks=zip(x.ticks, x.place(x.ticks, _LEFT, _RIGHT), strict=True),
        y_ticks=zip(y.ticks, y.place(y.ticks, _BOTTOM, _TOP), strict=True),
        diagonal=diagonal,
        lines=[(points(line), colours[line.name], line.dots) for line in lines],
        legend=[
            (_short(name), colours[name], _LEFT + 140 * (n % 2), _HEIGHT + 7 + _LEGEND_ROW * (n // 2))
            for n, name in enumerate(named)
        ],
    )
    return Figure(data_uri("svg+xml", svg.encode()), _WIDTH, height, title, caption)


def _short(name: str) -> str:
    """XML has no place for control characters."""
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= _LEGEND_LETTERS else name[: _LEGEND_LETTERS - 1] + "…"
