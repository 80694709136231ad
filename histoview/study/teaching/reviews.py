"""A pathologist's decisions about a slide, kept apart from its outlines and from any model's output.

They are geometry in level-0 pixels, so they outlive the model and the grid that prompted them.
"""

import getpass
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from histoview.errors import HistoviewError
from histoview.files import write_text
from histoview.outlines.cover import cover
from histoview.slides.grid import Grid
from histoview.study.case import Case

Verdict = Literal["tumor", "benign"]
Origin = Literal["finding", "drawn", "mark"]
"""A model's finding that was accepted or rejected; a lesion drawn by hand; or patches marked to teach a model."""

_FILE = "review.json"
_Geometry = Annotated[
    shapely.Geometry,
    PlainValidator(lambda text: shapely.from_wkt(text)),
    PlainSerializer(lambda geometry: shapely.to_wkt(geometry, rounding_precision=-1)),
]


def now() -> str:
    """The local time with its offset, in ISO 8601."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass(frozen=True)
class Decision:
    """`geometry` is an area."""

    geometry: _Geometry
    verdict: Verdict
    origin: Origin
    who: str = field(default_factory=getpass.getuser)
    when: str = field(default_factory=now)

    @property
    def is_lesion(self) -> bool:
        """Whether it outlines a lesion, as marks on patches do not."""
        return self.verdict == "tumor" and self.origin != "mark"


@dataclass(frozen=True)
class SignOff:
    note: str
    who: str = field(default_factory=getpass.getuser)
    when: str = field(default_factory=now)
    outdated: bool = False
    """The decisions have changed since."""
    conclusion: str = ""
    """The signer's own, such as "Tumour present". Empty in a sign-off made before these were asked for."""
    undecided: int = 0
    """How many of the model's findings had no decision."""


@dataclass(frozen=True)
class Review:
    """Where `decisions` overlap, the later one holds."""

    decisions: tuple[Decision, ...] = ()
    sign_off: SignOff | None = None
    format: Literal[1] = 1

    @property
    def is_signed_off(self) -> bool:
        return self.sign_off is not None and not self.sign_off.outdated

    def deciding(self, decisions: tuple[Decision, ...]) -> "Review":
        """With other decisions, for which an earlier sign-off does not vouch."""
        return Review(decisions, self.sign_off and replace(self.sign_off, outdated=True))


def read_review(case: Case) -> Review:
    path = case.edits / _FILE
    try:
        return TypeAdapter(Review).validate_json(path.read_bytes()) if path.exists() else Review()
    except (ValueError, TypeError, shapely.errors.ShapelyError) as error:
        raise HistoviewError(
            f"The review of {case.name} in {path} is damaged, or from a newer histoview. Move it away to start afresh."
        ) from error


def save_review(case: Case, review: Review) -> None:
    write_text(case.edits / _FILE, TypeAdapter(Review).dump_json(review, indent=1).decode())


def corrections(case: Case, grid: Grid, cells: np.ndarray) -> np.ndarray:
    """What the saved review says of each of `cells`; see `verdicts`."""
    return verdicts(read_review(case), grid, cells)


def verdicts(review: Review, grid: Grid, cells: np.ndarray) -> np.ndarray:
    """int8: 1 for tumour, 0 for benign, -1 where nothing was said.

    A decision speaks for the patches that it covers by half or more, and always for the one that it covers most.
    """
    said = np.full(grid.shape[0] * grid.shape[1], -1, np.int8)
    for decision in review.decisions:
        touched, shares = covered_cells(decision.geometry, grid)
        said[touched[shares >= min(0.5, shares.max(initial=0))]] = decision.verdict == "tumor"
    return said[cells]


def covered_cells(area: shapely.Geometry, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The cells that `area` overlaps, and the share of each."""
    box = (np.reshape(area.bounds, (2, 2)) - grid.origin) / grid.step
    first, stop = np.clip([np.floor(box[0]), np.ceil(box[1])], 0, grid.shape[::-1]).astype(int)
    x, y = first * grid.step + grid.origin
    shares = cover(area, (x, y), grid.step, tuple((stop - first)[::-1]))
    rows, columns = np.nonzero(shares)
    return (rows + first[1]) * grid.shape[1] + columns + first[0], shares[rows, columns]
