"""Working out what the user's paths are, and loading it. This reads files, so it runs in the background."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from histoview.errors import HistoviewError
from histoview.outlines.reading import is_outline_file
from histoview.slides.pyramid import Pyramid
from histoview.study.case import Case, loose_cases
from histoview.study.settings import SlideRecord
from histoview.study.study import Study, is_study
from histoview.workflows.prediction.result_folder import current_summaries, is_results
from histoview.workflows.prediction.results import Summary


@dataclass(frozen=True)
class Collection:
    """The slides in the list, with the study and the folder of results that they come from, if any."""

    cases: tuple[Case, ...] = ()
    study: Study | None = None
    results: Path | None = None
    summaries: Mapping[str, Summary] = field(default_factory=dict)


def gather(paths: Sequence[Path], results: Path | None = None) -> tuple[Collection, list[Path]]:
    """The collection that `paths` name, and the outline files among them."""
    studies: list[Path] = []
    slides: list[Path] = []
    outline_files: list[Path] = []
    for path in paths:
        folder = path.parent if path.name in ("study.toml", "slides.csv") else path
        if is_study(folder):
            studies.append(folder)
        elif is_results(folder):
            results = folder
        else:
            (outline_files if is_outline_file(path) else slides).append(path)
    if studies and len(studies) + len(slides) > 1:
        raise HistoviewError(f"{studies[0]} is a study. Open it on its own, without other studies or slides.")
    study = Study.open(studies[0]) if studies else None
    cases = study.cases if study else tuple(loose_cases(slides))
    summaries = current_summaries(results, cases) if results else {}
    if study:
        study.splits  # noqa: B018 (found here, and not on the main thread)
        return Collection(cases, study, results, summaries), outline_files
    if not slides:
        cases = tuple(
            Case(SlideRecord.model_construct(name=each.name, path=each.path, mpp=_given(each)))
            for each in summaries.values()
        )
    if not cases and (slides or results):
        raise HistoviewError(f"There are no slides in {slides[0] if slides else results}.")
    return Collection(cases, None, results, summaries), outline_files


def _given(summary: Summary) -> float | None:
    """The resolution that the slide was scored at, which may have been given on the command line."""
    return summary.mpp[0] if summary.mpp and summary.mpp[0] == summary.mpp[1] else None


def open_pinned(case: Case) -> tuple[Case, Pyramid]:
    """The case, tied to the image that is opened, and that image.

    A resolution that the user has given it goes before the one at which its result was scored.
    """
    pinned = case.pinned()
    if not case.study_edits and case.record.mpp and pinned.edits.resolution.read():
        pinned = replace(pinned, record=case.record.model_copy(update={"mpp": None}))
    return pinned, open_pyramid(pinned)


def open_pyramid(case: Case) -> Pyramid:
    """The case's slide, with its overview read."""
    slide = case.open()
    try:
        pyramid = Pyramid(slide)
        pyramid.overview  # noqa: B018 (read here, and not when first drawn)
    except BaseException:
        slide.close()
        raise
    return pyramid
