"""Whether results that were kept still hold for their slides."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

from histoview.encoders.compute import Precision
from histoview.errors import SlideError
from histoview.models.model_file import ModelFile
from histoview.study.case import Case
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.interface.results import Summary
from histoview.workflows.prediction.predict import result_key


@dataclass(frozen=True)
class PredictionOptions:
    """What `predict` was asked, to give a result."""

    precision: Precision
    group: str | None


def current_options(
    model: ModelFile, cases: Iterable[Case], summaries: Mapping[str, Summary]
) -> dict[str, PredictionOptions | None]:
    """For each slide with a result: what would give that result today, or None if it is out of date.

    A slide that cannot be reached is left out, since there is no telling.
    """
    groups = kind_named(model.kind).groups(model)
    choices = [PredictionOptions(*each) for each in product(get_args(Precision), (None, *groups))]
    found = {}
    for case in cases:
        if (summary := summaries.get(case.name)) and summary.has_result:
            with suppress(SlideError):
                matches = (
                    asked
                    for read_as, asked in product(_readings(case), choices)
                    if result_key(model, read_as, asked.precision, asked.group) == summary.key
                )
                found[case.name] = next(matches, None)
    return found


def _readings(case: Case) -> list[Case]:
    """A slide opened from its results has the resolution that it was scored at, which may be its file's own."""
    if case.study_edits or not case.record.mpp:
        return [case]
    return [case, replace(case, record=case.record.model_copy(update={"mpp": None}))]
