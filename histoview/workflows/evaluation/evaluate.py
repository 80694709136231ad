"""The step `evaluate`: a model's scores on a study's test patients, as tables and a report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from histoview.encoders.compute import DEFAULT, Compute
from histoview.errors import HistoviewError
from histoview.files import write_csv, write_text
from histoview.importers.feature_leakage import require_features_unseen
from histoview.jobs.batch import Problem
from histoview.jobs.progress import SILENT, Progress
from histoview.manifest import Provenance, prepared_folder
from histoview.models.model_file import Card, ModelFile
from histoview.study.case import Case
from histoview.study.leakage import require_no_leak
from histoview.study.models import results_folder
from histoview.study.sources import study_digests
from histoview.study.study import Study
from histoview.workflows.evaluation.commands import evaluation_commands
from histoview.workflows.evaluation.trial import judge, scores_of
from histoview.workflows.interface.model_kind import ModelKind
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.interface.trials import Evaluation
from histoview.workflows.prediction.outputs import slide_files, write_slides_table

_TRUTH_COLUMNS = ("slide", "patient", "truth", "fold")


def evaluate(
    model: ModelFile | Path | str,
    study: Study,
    out: Path | str,
    *,
    all_slides: bool = False,
    sensitivity: float | None = None,
    seed: int | None = None,
    compute: Compute = DEFAULT,
    progress: Progress = SILENT,
) -> Evaluation:
    """Score the test split or, for a cohort that is new to the model, `all_slides`. `seed` is the bootstrap's.

    Patients that the model or its encoder was trained on are refused.
    """
    file, out = model if isinstance(model, ModelFile) else ModelFile(model), prepared_folder(out)
    provenance = evaluation_provenance(file, study, out, all_slides)
    provenance.require(*evaluation_files(out))
    cases = cases_to_test(study, kind_named(file.kind), all_slides)
    if not file.card(Card).encoder.architecture:
        require_features_unseen(study, cases)
    if not all_slides:
        require_no_leak(study, progress)
    trials = (judge(file, study, cases, results_folder(study, file), compute, progress, sensitivity=sensitivity),)
    done = Evaluation(out, trials, scores_of(trials, study.settings.seed if seed is None else seed))
    options = ["--all-slides"] * all_slides + ["--seed", str(done.scores.seed)]
    options += ["--sensitivity", str(sensitivity)] if sensitivity else []
    write_evaluation(done, study, evaluation_commands(file, study, out, options, compute), provenance, progress)
    return done


def cases_to_test(study: Study, kind: ModelKind, all_slides: bool = False) -> Sequence[Case]:
    cases = study.cases if all_slides else study.cases_in("test")
    if not any(map(kind.has_truth, cases)):
        raise HistoviewError(
            f"The study {study.folder.name} has no labelled {'' if all_slides else 'test '}slides. Give some a label "
            "and the split `test` in the labels table, or use `histoview cross-validate`."
        )
    return cases


def evaluation_provenance(model: ModelFile, study: Study, out: Path, all_slides: bool = False) -> Provenance:
    slides = "all" if all_slides else "test"
    return Provenance(
        "evaluate", {"model": [model.digest], "study": study_digests(study, out), "choice of slides": [slides]}
    )


def evaluation_files(out: Path) -> list[Path]:
    return [out / name for name in ("slides.csv", "truth.csv", "scores.json", "report.html")]


def require_free_results(results: Path, cases: Sequence[Case], run: Sequence[str]) -> Provenance:
    """Refuse now what `predict` would refuse once a model of the `run` had been trained."""
    provenance = Provenance("predict", {"model": run})
    provenance.require(results / "slides.csv", *(path for case in cases for path in slide_files(results, case.name)))
    return provenance


def write_evaluation(
    done: Evaluation, study: Study, commands: Sequence[str], provenance: Provenance, progress: Progress
) -> None:
    slides, truth, scores, report = evaluation_files(done.out)
    by_name = {summary.name: summary for trial in done.trials for summary in trial.summaries}
    write_slides_table(slides, (by_name[case.name] for case in study.cases if case.name in by_name), provenance)
    outcomes = {each.name: each for each in done.scores.outcomes}
    tested = [(case.record, outcomes[case.name]) for case in study.cases if case.name in outcomes]
    write_csv(
        truth,
        _TRUTH_COLUMNS,
        ((record.name, record.patient, each.truth, each.fold) for record, each in tested),
        provenance.move,
    )
    with progress.task("Measuring"):
        write_text(scores, json.dumps(done.as_json(), indent=2), provenance.move)
    with progress.task("Writing the report"):
        page = kind_named(done.trials[0].model.kind).report(study, done, commands, progress)
    write_text(report, page, provenance.move)


@dataclass(frozen=True)
class Report:
    path: Path
    problems: tuple[Problem, ...]


def evaluate_in_study(folder: Path, model: ModelFile, compute: Compute, *, progress: Progress) -> Report:
    """`evaluate`, into the study's folder `reports`, under a name that no other model's report has."""
    study = Study.open(folder)
    places = (folder / "reports" / f"{model.path.stem}{f'-{number}' if number > 1 else ''}" for number in count(1))
    out = next(place for place in places if evaluation_provenance(model, study, place).allows(*evaluation_files(place)))
    done = evaluate(model, study, out, compute=compute, progress=progress)
    return Report(done.report, done.problems)
