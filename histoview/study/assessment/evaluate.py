"""The step `evaluate`: a model's scores on a study's test patients, as tables and a report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from histoview.encoders.compute import DEFAULT, Compute
from histoview.encoders.model_file import ModelFile
from histoview.errors import HistoviewError
from histoview.evaluation.scores import Scores
from histoview.files import sweep, write_csv, write_text
from histoview.jobs.batch import Problem
from histoview.jobs.progress import SILENT, Progress
from histoview.study.assessment.judging import Trial, is_labelled, judge, scores_of
from histoview.study.assessment.report import study_report
from histoview.study.assessment.report_rerun import evaluation_commands
from histoview.study.case import Case
from histoview.study.models import results_folder
from histoview.study.prediction.outputs import require_room, write_slides_table
from histoview.study.study import Study

_TRUTH_COLUMNS = ("slide", "patient", "truth", "fold")


@dataclass(frozen=True)
class Evaluation:
    """The `scores` of one trial, or of several folds pooled, and the folder that they were written in."""

    out: Path
    trials: tuple[Trial, ...]
    scores: Scores

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(problem for trial in self.trials for problem in trial.problems)

    @cached_property
    def folds(self) -> list[dict[str, float | None]]:
        """Each fold's own figures; none for a single model."""
        trials = self.trials if len(self.trials) > 1 else ()
        return [replace(self.scores, outcomes=trial.outcomes, rounds=0).values() for trial in trials]

    def as_json(self) -> dict[str, Any]:
        return self.scores.as_json() | ({"folds": self.folds} if self.folds else {})


def evaluate(
    model: ModelFile | Path | str,
    study: Study,
    out: Path | str,
    *,
    all_slides: bool = False,
    seed: int | None = None,
    compute: Compute = DEFAULT,
    progress: Progress = SILENT,
) -> Evaluation:
    """Score the test split or, for a cohort that is new to the model, `all_slides`. `seed` is the bootstrap's.

    Patients that the model or its encoder was trained on are refused.
    """
    file, out = model if isinstance(model, ModelFile) else ModelFile(model), prepared(out)
    cases = cases_to_test(study, file.kind, all_slides)
    trials = (judge(file, study, cases, results_folder(study, file), compute, progress),)
    done = Evaluation(out, trials, scores_of(trials, study.settings.seed if seed is None else seed))
    options = ["--all-slides"] * all_slides + ["--seed", str(done.scores.seed)]
    write_evaluation(done, study, evaluation_commands(file, study, out, options, compute), progress)
    return done


def cases_to_test(study: Study, kind: str, all_slides: bool = False) -> Sequence[Case]:
    cases = study.cases if all_slides else study.cases_in("test")
    if not any(is_labelled(case, kind) for case in cases):
        raise HistoviewError(
            f"The study {study.folder.name} has no labelled {'' if all_slides else 'test '}slides. Give some a label "
            "and the split `test` in the labels table, or use `histoview cross-validate`."
        )
    return cases


def prepared(out: Path | str) -> Path:
    """The output folder, checked before any work."""
    out = Path(out).absolute()
    if out.exists() and not out.is_dir():
        raise HistoviewError(f"{out} is a file. Give a folder to write in.")
    require_room(out, tables={"truth.csv": _TRUTH_COLUMNS})
    sweep(out)
    return out


def write_evaluation(done: Evaluation, study: Study, commands: Sequence[str], progress: Progress) -> None:
    by_name = {summary.name: summary for trial in done.trials for summary in trial.summaries}
    write_slides_table(done.out / "slides.csv", (by_name[case.name] for case in study.cases if case.name in by_name))
    outcomes = {each.name: each for each in done.scores.outcomes}
    tested = [(case.record, outcomes[case.name]) for case in study.cases if case.name in outcomes]
    write_csv(
        done.out / "truth.csv",
        _TRUTH_COLUMNS,
        ((record.name, record.patient, each.truth, each.fold) for record, each in tested),
    )
    with progress.task("Measuring"):
        write_text(done.out / "scores.json", json.dumps(done.as_json(), indent=2))
    write_text(done.report, study_report(study, done.trials, done.scores, done.folds, commands, progress))
