"""Setting a model's results beside a study's labels and outlines."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from histoview.classifier.model import ClassifierCard
from histoview.detector.model import CLASSES, DetectorCard
from histoview.detector.partition import NONE, A
from histoview.encoders.compute import Compute
from histoview.errors import HistoviewError
from histoview.importers.camelyon import LEFT_OUT_OF_FROC
from histoview.jobs.batch import Problem
from histoview.jobs.progress import Progress
from histoview.metrics.froc import RATES, Hits, match_detections
from histoview.metrics.outcomes import Outcome, PatchOutcomes
from histoview.metrics.scores import Scores
from histoview.models.model_file import ModelFile
from histoview.outlines.classes import UnknownClassError, folded
from histoview.outlines.regions import tumour_region
from histoview.study.case import Case
from histoview.study.leakage import slides_seen
from histoview.study.names import is_tumor_label, listed, one_label
from histoview.study.sites import diagnosis_groups
from histoview.study.study import Study
from histoview.workflows.patching.partition import SlidePartition, is_tumor, partition_study
from histoview.workflows.prediction.diagnose import PROBABILITY
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from histoview.workflows.prediction.results import SlideResult, Summary


@dataclass(frozen=True)
class Trial:
    """One model on slides that it never saw. `results` is the folder that `predict` wrote."""

    model: ModelFile
    results: Path
    summaries: tuple[Summary, ...]
    outcomes: tuple[Outcome, ...]
    problems: tuple[Problem, ...]


def card_of(model: ModelFile) -> DetectorCard | ClassifierCard:
    if model.kind == "encoder":
        raise HistoviewError(f"{model.path.name} is an encoder. Train a classifier on it, and evaluate that.")
    return model.card(DetectorCard) if model.kind == "detector" else model.card(ClassifierCard)


def is_labelled(case: Case, kind: str) -> bool:
    """For a detector, outlines can stand in for a label."""
    return bool(case.record.label) or (kind == "detector" and case.has_outlines)


def judge(
    model: ModelFile,
    study: Study,
    cases: Sequence[Case],
    results: Path,
    compute: Compute,
    progress: Progress,
    part_of: Sequence[str] = (),
    sensitivity: float | None = None,
) -> Trial:
    """Predict `cases` into `results`. The truth is read first, so that a fault in it costs no time."""
    card = card_of(model)
    if seen := slides_seen(model, cases, study):
        raise HistoviewError(
            f"{model.path.name} or its encoder was trained on these slides or their patients: {listed(seen)}. "
            "Results on them would flatter it. Evaluate on other patients, or use `histoview cross-validate`. "
            "If they are other people with the same identifiers, give them new ones with `histoview amend --patient`."
        )
    if isinstance(card, DetectorCard):
        rules = study.trying(patches=card.patches, tissue_sensitivity=card.tissue_sensitivity)
        slides = {slide.name: slide for slide in partition_study(rules, cases, progress=progress).slides}
        batch = predict(
            model, cases, results, compute=compute, sensitivity=sensitivity, part_of=part_of, progress=progress
        )
        outcomes = [
            _detected(case, batch.results[case.name], slides.get(case.name), results)
            for case in progress.each("Comparing with the outlines", cases)
        ]
        if study.settings.camelyon16:
            outcomes = [replace(o, hits=None) if o.name.lower() in LEFT_OUT_OF_FROC else o for o in outcomes]
    else:
        truths, groups = _diagnoses(card, cases), diagnosis_groups(study.settings.slides)
        batch = predict(
            model, cases, results, compute=compute, sensitivity=sensitivity, part_of=part_of, progress=progress
        )
        outcomes = [
            _diagnosed(case, batch.results[case.name], truths.get(case.name), groups.get(case.name, ""), card)
            for case in cases
        ]
    return Trial(model, results, tuple(batch.results.values()), tuple(outcomes), batch.problems)


def scores_of(trials: Sequence[Trial], seed: int = 0) -> Scores:
    """The trials' outcomes, pooled."""
    classes = tuple(dict.fromkeys(name for trial in trials for name in card_of(trial.model).classes))
    tumor = [name for name in classes if is_tumor_label(name)]
    positive = tumor[0] if (len(classes), len(tumor)) == (2, 1) else None
    return Scores([outcome for trial in trials for outcome in trial.outcomes], classes, positive, seed)


def outlined_tumor(case: Case) -> shapely.Geometry:
    with case.open() as slide:
        return tumour_region(case.drawing(slide).outlines, case.classes)


def _outcome(case: Case, summary: Summary, truth: str | None, probabilities: Mapping[str, float]) -> Outcome:
    return Outcome(
        name=case.name,
        patient=case.record.person,
        status=summary.status,
        truth=truth,
        call=summary.label,
        probabilities=probabilities,
        unfamiliar=summary.unfamiliar,
        message=summary.message,
    )


def _detected(case: Case, summary: Summary, slide: SlidePartition | None, results: Path) -> Outcome:
    tumor = slide.tumor if slide else _said_to_be_tumor(case)
    chance = summary.probability
    probabilities = {} if chance is None else dict(zip(CLASSES, (1 - chance, chance), strict=True))
    outcome = _outcome(case, summary, None if tumor is None else CLASSES[tumor], probabilities)
    if not (slide and outcome.is_judged and (result := read_result(results, case.name))):
        return outcome
    exhaustive = slide.exhaustive or not slide.tumor
    return replace(outcome, patches=_patches(slide, result), hits=_hits(slide, result), exhaustive=exhaustive)


def _said_to_be_tumor(case: Case) -> bool | None:
    """For a slide that cannot be read."""
    try:
        return is_tumor(case, outlined=False)
    except UnknownClassError:
        return True if case.has_outlines else None


def _patches(slide: SlidePartition, result: SlideResult) -> PatchOutcomes:
    probability, known = result.maps["probability"], slide.outlined_sets != NONE
    used = known & np.isfinite(probability)
    called = result.called_tumor[used]
    return PatchOutcomes(
        result.cells[used], slide.outlined_sets[used] == A, probability[used], called, int(np.sum(known ^ used))
    )


def _hits(slide: SlidePartition, result: SlideResult) -> Hits | None:
    tumor = outlined_tumor(slide.case) if slide.tumor else None
    if tumor is not None and tumor.is_empty:
        return None
    assert result.rule
    peaks = result.rule.lesions(result.tumor_map, faint=math.ceil(RATES[-1]))
    hits = match_detections(tumor, slide.patches.mpp, [(peak.score, *peak.centre) for peak in peaks])
    return hits if slide.exhaustive or not slide.tumor else Hits(hits.lesions, np.empty(0))


def _diagnoses(card: ClassifierCard, cases: Sequence[Case]) -> dict[str, str]:
    """Each slide's label as the model spells it. One that the model never learnt stays, and can only be missed."""
    labels = {case.name: case.record.label for case in cases if case.record.label}
    same = one_label([*card.classes, *labels.values()])
    own = {same[name]: name for name in card.classes}
    answers = {is_tumor_label(name): name for name in card.classes}
    if len(card.classes) == 2 and answers.keys() == {True, False}:  # to such a model, a metastasis is tumour
        own = {same[it]: answers[said] for it in labels.values() if (said := is_tumor_label(it)) is not None} | own
    truths = {name: label if label in card.classes else own.get(same[label], label) for name, label in labels.items()}
    if not set(truths.values()) & set(card.classes):
        raise HistoviewError(
            f"The model knows the classes {listed(card.classes)}, and these slides are labelled "
            f"{listed(sorted(set(labels.values())))}. Use the model's names in the labels table."
        )
    return truths


def _diagnosed(case: Case, summary: Summary, truth: str | None, given: str, card: ClassifierCard) -> Outcome:
    """`given` is the slide's group. One of a single diagnosis gives the answer away, and does not count."""
    chances = {name: summary.measures[PROBABILITY + name] for name in card.classes} if summary.has_result else {}
    outcome = _outcome(case, summary, truth, chances)
    groups = {folded(name): name for name, diagnoses in card.groups.items() if len(diagnoses) > 1}
    if not (chances and (group := groups.get(folded(given)))):
        return outcome
    best = max(card.groups[group], key=chances.__getitem__)
    withheld = not summary.is_reliable and is_tumor_label(best) is False
    return replace(outcome, group=group, call_in_group=None if withheld else best)
