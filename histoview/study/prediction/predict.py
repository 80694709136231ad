"""The step `predict`: a model's result for each slide, as files in a folder."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from histoview.classifier.model import ClassifierCard
from histoview.encoders.compute import DEFAULT, Compute
from histoview.encoders.model_file import Card, ModelFile
from histoview.errors import HistoviewError, SlideError
from histoview.files import fingerprint, locked, sweep
from histoview.jobs.batch import Batch, Problem, each
from histoview.jobs.progress import SILENT, Progress
from histoview.slides.grid import PatchSpec
from histoview.study.case import Case, as_cases, as_list
from histoview.study.intake.feature_files import file_stamp
from histoview.study.patching.patches import patches_key
from histoview.study.prediction import outputs
from histoview.study.prediction.detect import detect
from histoview.study.prediction.diagnose import diagnose, features_read, inputs_for
from histoview.study.prediction.request import Request
from histoview.study.prediction.result_folder import KEPT, forget_result, keep_result, read_result, read_summaries
from histoview.study.prediction.results import SlideResult, Summary

_RUN: dict[str, Callable[..., SlideResult]] = {"detector": detect, "classifier": diagnose}


class _GridCard(Card):
    patches: PatchSpec
    tissue_sensitivity: float


def predict(
    model: ModelFile | Path | str,
    slides: Iterable[Case | Path | str],
    out: Path | str,
    *,
    compute: Compute = DEFAULT,
    group: str | None = None,
    each_expert: bool = False,
    first: tuple[float, float] | None = None,
    progress: Progress = SILENT,
) -> Batch[Summary]:
    """Score `slides`: files, folders, a study's cases or feature files. Current results in `out` are kept.

    Every slide gets a summary, the bad ones too. `read_result(out, name)` gives a slide's maps and lesions.
    """
    file = model if isinstance(model, ModelFile) else ModelFile(model)
    if file.kind not in _RUN:
        raise HistoviewError(f"{file.path.name} is an encoder. It gives features (`embed`), not predictions.")
    if group and file.kind == "detector":
        raise HistoviewError(f"{file.path.name} is a detector. Only a classifier has groups of diagnoses.")
    if group:
        file.card(ClassifierCard).in_group(group)
    given = as_list(slides)
    loose = inputs_for(file, [each for each in given if not isinstance(each, Case)])
    cases, out = as_cases([*(each for each in given if isinstance(each, Case)), *loose]), Path(out).absolute()

    work = partial(_predict_slide, Request(file, compute, group, each_expert, first), file.digest, out)
    outputs.require_room(out, (case.name for case in cases))
    sweep(out)
    sweep(out / KEPT)
    summaries = {}
    for summary in each("Predicting", work, cases, progress, compute.scheduler, Case.is_small):
        summaries[summary.name] = summary
        progress.publish(summary)
    with locked(out / KEPT / "lock"):
        earlier = {
            name: s for name, s in read_summaries(out).items() if s.model == file.digest and name not in summaries
        }
        outputs.write_slides_table(out / "slides.csv", (earlier | summaries).values())
    if unfamiliar := sum(summary.unfamiliar for summary in summaries.values()):
        progress.note(f"Unlike the model's training data, so not to be relied on: {unfamiliar} of {len(cases)} slides.")
    problems = tuple(Problem(s.name, s.status, s.message) for s in summaries.values() if s.status != "ok")
    return Batch(summaries, problems)


def result_key(model: ModelFile, case: Case, precision: str = "auto", group: str | None = None) -> str:
    """A result is current while its `key` equals this."""
    card = model.card(_GridCard)
    imported = features_read(model, case)
    source = file_stamp(imported) if imported else patches_key(case, card.patches, card.tissue_sensitivity)
    return fingerprint(model.digest, source, precision, group)


def _predict_slide(request: Request, digest: str, out: Path, case: Case, progress: Progress) -> Summary:
    try:
        key = result_key(request.model, case, request.compute.precision, request.group)
        kept = read_result(out, case.name)
        lacks_experts = kept and request.each_expert and not kept.experts
        if (
            kept
            and (kept.key, kept.path) == (key, case.record.path)
            and outputs.are_there(out, kept)
            and not lacks_experts
        ):
            return kept.summary()
        if not (kept and kept.key == key):  # a current one stays, in case this run is cut short
            forget_result(out, case.name)
        with case.open() if case.record.path or not features_read(request.model, case) else nullcontext() as slide:
            result = _RUN[request.model.kind](request, case, slide, progress)
            result = result.model_copy(update={"key": key, "model": digest})
            outputs.write_slide_files(out, result, slide)
        keep_result(out, result)
        return result.summary()
    except SlideError as error:
        failed = Summary(name=case.name, path=case.record.path, status=error.status, model=digest, message=str(error))
        if error.status != "missing" or not read_result(out, case.name):  # its drive may only be unplugged
            outputs.remove_slide_files(out, case.name)
            keep_result(out, failed)
        return failed
