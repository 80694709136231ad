"""The report on a study: its cohort, the scores, the training, pictures, and how to make it again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from histoview.jobs.progress import Progress
from histoview.metrics.scores import Scores
from histoview.reports import sections
from histoview.reports.page import Row, Section, Table, counted, render_page
from histoview.reports.pictures import heatmaps, worst_patches
from histoview.reports.rerun import rerun
from histoview.reports.training import training
from histoview.study.case import Case
from histoview.study.study import Study
from histoview.workflows.evaluation.ground_truth import Trial, card_of

Figures = Mapping[str, float | None]
_TESTED = "Evaluated"


def study_report(
    study: Study,
    trials: Sequence[Trial],
    scores: Scores,
    folds: Sequence[Figures],
    commands: Sequence[str],
    progress: Progress,
) -> str:
    """The HTML page. Several `trials` are the `folds` of a cross-validation."""
    models, counts, results = [trial.model for trial in trials], scores.counts, trials[0].results
    kind, recipe = models[0].kind, card_of(models[0]).recipe.name
    title = f"{len(folds)}-fold cross-validation of a {kind}" if folds else f"Evaluation of {models[0].path.name}"
    subtitle = (
        f"Study {study.folder.name} · {kind}, recipe {recipe} · {counted(counts['slides'], 'slide')} of "
        f"{counted(counts['patients'], 'patient')} unseen in training · {date.today().isoformat()}"
    )
    with progress.task("Writing the report"):
        parts = [
            sections.summary(scores),
            Section("Cohort", [_cohort(study, scores), _folds(trials, folds, sections.headline_keys(scores))]),
            sections.slide_level(scores),
            sections.patches_and_lesions(scores),
            Section("Errors and doubts", [*sections.slide_lists(scores), *worst_patches(study, results, scores)]),
            Section("Heatmaps", heatmaps(study, results, scores, progress)),
            training(models),
            rerun(study, models, commands),
        ]
    return render_page(title, subtitle, parts)


def _cohort(study: Study, scores: Scores) -> Table:
    tested = {each.name for each in scores.outcomes}
    names = {"train": "Training", "held-out": "Validation"}

    def part(case: Case) -> str:
        return _TESTED if case.name in tested else names.get(study.splits[case.name], "Unused")

    def labelled(case: Case) -> str:
        return case.record.label or "(no label)"

    slides = Counter((labelled(case), part(case)) for case in study.cases)
    patients = Counter(its for its, _ in {(part(case), case.record.person) for case in study.cases})
    parts = [name for name in (*names.values(), _TESTED, "Unused") if patients[name]]
    labels = sorted({label for label, _ in slides})
    rows: list[Row] = [(label, *(slides[label, name] for name in parts)) for label in labels]
    rows.append(("All slides", *(sum(slides[label, name] for label in labels) for name in parts)))
    rows.append(("Patients", *(patients[name] for name in parts)))
    unnamed = sum(not case.record.patient for case in study.cases)
    note = f"No patient is given for {counted(unnamed, 'slide')}, so each counts as a patient of its own."
    return Table("", ("Label", *parts), rows, note if unnamed else "")


def _folds(trials: Sequence[Trial], folds: Sequence[Figures], keys: Sequence[str]) -> Table:
    rows: list[Row] = [
        [f"{n + 1}", len(trials[n].outcomes), *(fold[key] for key in keys)] for n, fold in enumerate(folds)
    ]
    note = "No patient is in two folds. All other figures pool the folds, each with its own model and thresholds."
    return Table("Folds", ("Fold", "Slides", *(sections.HEADLINES[key] for key in keys)), rows, note)
