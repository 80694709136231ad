"""How a map's values become colours, in the window, in pictures and in reports."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

HEAT = ("#1f5fd644", "#12c4e0a0", "#ffe23de0", "#ff6a00ff")
"""From a faint blue to a solid orange: colour-blind eyes tell those apart, and H&E has neither."""
COLOUR_MAPS = {
    "Blue to orange": HEAT,
    "Viridis": ("#44015444", "#3b528b88", "#21918cc0", "#5ec962f0", "#fde725ff"),
    "Green": ("#00803c22", "#00c850b0", "#3cff3cff"),
    "Yellow": ("#b8860022", "#ffc800b0", "#ffff00ff"),
}
UNSCORED = "#3d3d3d"
OPACITY = 0.6
STEPS = 256


def rgba(*colours: str) -> np.ndarray:
    return np.array([ImageColor.getcolor(colour, "RGBA") for colour in colours], np.uint8)


def colour_scale(colours: tuple[str, ...] = HEAT) -> np.ndarray:
    """RGBA in `STEPS` even steps through `colours`. Pictures, reports and the window all use it."""
    places = np.linspace(0, len(colours) - 1, STEPS)
    channels = [np.interp(places, np.arange(len(colours)), channel) for channel in rgba(*colours).T]
    return np.column_stack(channels).round().astype(np.uint8)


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
