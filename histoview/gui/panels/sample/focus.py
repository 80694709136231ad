"""The part of the sample that the user is looking at, which links the table, map, histogram and gallery."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from psygnal import Signal

from histoview.gui.panels.gallery import Spot
from histoview.gui.panels.sample.colours import group_colour
from histoview.gui.panels.sample.overview import Groups, SampleOverview
from histoview.gui.panels.sample.state import Sampling


class Focus:
    """A `group` and a z-score `bin`, or a `region` of positions picked in the map. `among` names an overview's mask."""

    changed = Signal()

    def __init__(self, sampling: Sampling) -> None:
        self.group: int | None = None
        self.bin: int | None = None
        self.region: np.ndarray | None = None
        self.among = "sampled"
        self._sampling = sampling
        self._groups: Groups | None = None
        sampling.summarised.connect(self._follow)

    @property
    def overview(self) -> SampleOverview | None:
        return self._sampling.overview

    def choose(self, group: int | None = None, bin: int | None = None, region: np.ndarray | None = None) -> None:
        self.group, self.bin, self.region = group, bin, region
        self.changed.emit()

    def set_among(self, among: str) -> None:
        self.among = among
        self.changed.emit()

    def holds(self, overview: SampleOverview, positions: np.ndarray | slice) -> np.ndarray:
        """Which of `positions` are in the chosen group, bin and region."""
        group = overview.groups.of[positions]
        held = group >= 0 if self.group is None else group == self.group
        if self.bin is not None:
            held &= overview.groups.bin[positions] == self.bin
        if self.region is not None:
            inside = np.zeros(len(overview.groups.of), bool)
            inside[self.region] = True
            held &= inside[positions]
        return held

    def spots(self, overview: SampleOverview) -> "Spots":
        """From typical to odd."""
        held, by_z = self.holds(overview, slice(None)) & overview.masks[self.among], overview.groups.by_z
        return Spots(overview, by_z[held[by_z]])

    def _follow(self) -> None:
        """A choice outlives a new draw, but not new clusters."""
        before, self._groups = self._groups, self.overview.groups if self.overview else None
        self.choose(*((self.group, self.bin, self.region) if before is self._groups else ()))


class Spots(Sequence[Spot]):
    """Each is made only when the gallery has it in sight."""

    def __init__(self, overview: SampleOverview, positions: np.ndarray) -> None:
        self.overview, self.positions = overview, positions

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Any) -> Any:
        return spot_at(self.overview, self.positions[index])


def spot_at(overview: SampleOverview, position: int) -> Spot:
    sample, number = overview.sample, int(overview.slides_of(np.array(position)))
    slide, name = sample.slides[number], overview.groups.names[overview.groups.of[position]]
    grid = slide.patches.grid
    x, y = grid.corners(slide.patches.cells[[position - sample.starts[number]]])[0].tolist()
    caption = name if name == "A" else f"{name}  z {sample.z[position]:+.1f}"
    return Spot(slide.name, x, y, grid.size, caption, group_colour(name))
