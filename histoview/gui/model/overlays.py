"""Maps over the slide: one value for each patch, coloured by a ramp or by categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from psygnal import Signal

from histoview.slides.grid import Grid
from histoview.workflows.prediction.heatmap import HEAT, OPACITY, STEPS, UNSCORED, colour_scale, rgba


@dataclass(frozen=True)
class Ramp:
    """Colours from `low` to `high`."""

    low: float = 0.0
    high: float = 1.0
    colours: tuple[str, ...] = HEAT

    def __post_init__(self) -> None:
        if not self.high > self.low:
            object.__setattr__(self, "high", self.low + 1.0)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def table(self) -> np.ndarray:
        return colour_scale(self.colours)

    def rows(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.low) * ((STEPS - 1) / (self.high - self.low)) + 0.5, 0, STEPS - 1)

    def describe(self, value: float) -> str:
        return f"{value:.3f}" if self.high - self.low >= 0.1 else f"{value:.2g}"


@dataclass(frozen=True)
class Categories:
    """Value i is `names[i]`, drawn in `colours[i]` (#rrggbb or #rrggbbaa). A negative value is left clear."""

    names: tuple[str, ...]
    colours: tuple[str, ...]

    def table(self) -> np.ndarray:
        return rgba(*self.colours, "#00000000")

    def rows(self, values: np.ndarray) -> np.ndarray:
        return np.where(values < 0, len(self.colours), values)

    def describe(self, value: float) -> str:
        return self.names[int(value)] if value >= 0 else "none"


@dataclass(frozen=True, eq=False)
class Overlay:
    """`values[i]` belongs to `cells[i]` of `grid`. NaN is a patch with no score, and is shown as such."""

    name: str
    grid: Grid
    cells: np.ndarray
    values: np.ndarray
    legend: Ramp | Categories = Ramp()

    @cached_property
    def has_unscored(self) -> bool:
        return bool(np.isnan(self.values).any())

    @cached_property
    def _positions(self) -> np.ndarray:
        positions = np.full(self.grid.shape[0] * self.grid.shape[1], -1, np.int32)
        positions[self.cells] = np.arange(len(self.cells))
        return positions

    def picture(self, threshold: float | None = None) -> np.ndarray:
        """One RGBA pixel a cell. Scores under `threshold` are clear; unscored patches never are."""
        colours = self.legend.table().view(np.uint32)[:, 0]
        unscored = np.isnan(self.values)
        painted = colours[self.legend.rows(np.where(unscored, 0, self.values)).astype(np.intp)]
        if threshold is not None:
            painted[self.values < threshold] = 0
        painted[unscored] = rgba(UNSCORED).view(np.uint32)[0, 0]
        picture = np.zeros(self.grid.shape[0] * self.grid.shape[1], np.uint32)
        picture[self.cells] = painted
        return picture.view(np.uint8).reshape(*self.grid.shape, 4)

    def describe(self, x: float, y: float) -> str | None:
        """The value at a level-0 point in words, or None where there is no patch."""
        cell = self.grid.cell_at(x, y)
        if cell is None or self._positions[cell] < 0:
            return None
        value = float(self.values[self._positions[cell]])
        return "unscored" if np.isnan(value) else self.legend.describe(value)


class Overlays:
    """The maps of the slide on screen, of which one is shown. The choice carries over to the next slide."""

    changed = Signal()

    def __init__(self) -> None:
        self.opacity = OPACITY
        self._overlays: dict[str, Overlay] = {}
        self._thresholds: dict[str, float] = {}
        self._chosen: str | None = None
        self._switched_off = False
        self._pictured: tuple[Overlay | None, float | None] = (None, None)
        self._picture: np.ndarray | None = None

    @property
    def names(self) -> list[str]:
        return list(self._overlays)

    def get(self, name: str) -> Overlay | None:
        return self._overlays.get(name)

    @property
    def current(self) -> Overlay | None:
        if self._switched_off:
            return None
        return self._overlays.get(self._chosen or "") or next(iter(self._overlays.values()), None)

    @property
    def threshold(self) -> float | None:
        """The value under which the current map is left clear."""
        current = self.current
        return self._thresholds.get(current.name) if current and isinstance(current.legend, Ramp) else None

    def picture(self) -> np.ndarray | None:
        """The current map at its threshold. It is the same array until either changes."""
        wanted = (self.current, self.threshold)
        if wanted != self._pictured:
            self._pictured, self._picture = wanted, wanted[0].picture(wanted[1]) if wanted[0] else None
        return self._picture

    def put(self, overlay: Overlay, *, show: bool = False) -> None:
        """Add a map, or replace the one of that name."""
        self._overlays[overlay.name] = overlay
        if show:
            self._chosen, self._switched_off = overlay.name, False
        self.changed.emit()

    def remove(self, *names: str) -> None:
        for name in names:
            self._overlays.pop(name, None)
        self.changed.emit()

    def choose(self, name: str | None) -> None:
        self._chosen, self._switched_off = name, name is None
        self.changed.emit()

    def choose_next(self) -> None:
        choices = [*self.names, None]
        self.choose(choices[(choices.index(self.current.name if self.current else None) + 1) % len(choices)])

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self.changed.emit()

    def set_threshold(self, threshold: float | None) -> None:
        if self.current is None:
            return
        if threshold is None:
            self._thresholds.pop(self.current.name, None)
        else:
            self._thresholds[self.current.name] = threshold
        self.changed.emit()
