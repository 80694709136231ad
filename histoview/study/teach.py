"""A preview of what corrections teach: the light head, fitted on what is known of the indexed slides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from histoview.detector.calibration import logit, sigmoid
from histoview.detector.corrections import BENIGN, TUMOUR, UNSAID
from histoview.detector.light_head import Bumps, Line
from histoview.detector.partition import NONE, A
from histoview.errors import HistoviewError
from histoview.study.case import Case
from histoview.study.index import Index, spread
from histoview.study.partition import partition_slide
from histoview.study.results import read_result
from histoview.study.reviews import corrections
from histoview.study.settings import Settings
from histoview.study.study import Study

_OUTLINED_A_CLASS = 2000
_CORRECTED_A_CLASS = 500
_SAMPLED_FOR_WIDTHS = 2000


@dataclass(frozen=True, eq=False)
class Known:
    """What is known of one slide. Each array has a value for each of its rows in the index."""

    outlined: np.ndarray
    """TUMOUR, BENIGN or UNSAID, by its outlines and its label."""
    corrected: np.ndarray
    """The same, by its corrections."""
    odds: np.ndarray | None = None
    """A detector's map, if it has scored the slide."""
    is_test: bool = False
    has_tumour: bool | None = None


def known_of(index: Index, case: Case, results: Path | None = None) -> Known:
    """Read a slide's outlines and corrections, and its map in the folder `results`."""
    slide, source = index.slide(case.name), index.source
    rules = Study(Path(), Settings(patches=source.patches, tissue_sensitivity=source.tissue_sensitivity))
    outlined, has_tumour = np.full(len(slide.cells), UNSAID, np.int8), None
    try:
        partition = partition_slide(rules, replace(case, cache=slide.case.cache))
        sets, has_tumour = partition.outlined_sets[slide.bag.readable], partition.tumour
        outlined[sets != NONE] = np.where(sets[sets != NONE] == A, TUMOUR, BENIGN)
    except HistoviewError:
        pass  # outlines that training would refuse teach nothing here either
    odds, result = None, read_result(results, case.name) if results else None
    if result and "probability" in result.maps and result.grid == slide.grid:
        odds = logit(result.grid.raster(result.cells, result.maps["probability"]).flat[slide.cells]).astype(np.float32)
    return Known(outlined, corrections(case, slide.grid, slide.cells), odds, case.record.split == "test", has_tumour)


@dataclass(frozen=True, eq=False)
class Preview:
    """Maps that start from a detector's, or else from a `Line`, and are bent to agree with the corrections.

    A test slide's outlines teach nothing, and its corrections change no map but its own.
    """

    index: Index
    known: Mapping[str, Known]
    _heads: dict[str | None, tuple[Line | None, Bumps | None]] = field(default_factory=dict, init=False, repr=False)

    def probability(self, name: str) -> np.ndarray | None:
        """None until there is a detector's map of the slide, or both tumour and benign are known somewhere."""
        odds = self.odds(name)
        corrected = self.known[name].corrected
        return None if odds is None else np.where(corrected == UNSAID, sigmoid(odds), corrected == TUMOUR)

    def odds(self, name: str) -> np.ndarray | None:
        own = name if self.known[name].is_test else None
        if own not in self._heads:
            self._heads[own] = self._fit([each for each, its in self.known.items() if not its.is_test or each == own])
        line, bumps = self._heads[own]
        vectors = self.index.vectors[self.index.rows(name)]
        odds = _starting_odds(self.known[name].odds, vectors, line)
        return odds + bumps(vectors) if bumps and odds is not None else odds

    @cached_property
    def _others(self) -> np.ndarray:
        return self.index.vectors[spread(len(self.index.vectors), _SAMPLED_FOR_WIDTHS)]

    def _fit(self, names: Sequence[str]) -> tuple[Line | None, Bumps | None]:
        vectors = self.index.vectors
        outlined, corrected = np.full((2, len(vectors)), UNSAID, np.int8)
        odds = np.full(len(vectors), np.nan, np.float32)
        for name in names:
            its, rows = self.known[name], self.index.rows(name)
            outlined[rows] = UNSAID if its.is_test else np.where(its.corrected == UNSAID, its.outlined, UNSAID)
            corrected[rows], odds[rows] = its.corrected, np.nan if its.odds is None else its.odds
        marked = _some_of_each(corrected, _CORRECTED_A_CLASS)
        rows = np.concatenate([marked, _some_of_each(outlined, _OUTLINED_A_CLASS)])
        tumour = (corrected[rows] == TUMOUR) | (outlined[rows] == TUMOUR)
        line = Line.fit(vectors[rows], tumour) if 0 < tumour.sum() < len(tumour) else None
        start = _starting_odds(odds[marked], vectors[marked], line)
        assert start is not None
        marked, start = marked[np.isfinite(start)], start[np.isfinite(start)]
        bumps = Bumps.fit(vectors[marked], corrected[marked] == TUMOUR, start, self._others) if len(marked) else None
        return line, bumps


def _starting_odds(mapped: np.ndarray | None, vectors: np.ndarray, line: Line | None) -> np.ndarray | None:
    if line is None:
        return mapped
    return line(vectors) if mapped is None else np.where(np.isnan(mapped), line(vectors), mapped)


def _some_of_each(verdicts: np.ndarray, most: int) -> np.ndarray:
    classes = (np.flatnonzero(verdicts == verdict) for verdict in (TUMOUR, BENIGN))
    return np.concatenate([rows[spread(len(rows), most)] for rows in classes])
