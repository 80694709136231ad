"""The step `cross-validate`: every labelled slide is scored once, by a model that never saw its patient."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from histoview.encoders.compute import DEFAULT, Compute
from histoview.errors import HistoviewError
from histoview.files import copy_file, fingerprint
from histoview.jobs.batch import each
from histoview.jobs.progress import SILENT, Progress
from histoview.manifest import Provenance, prepared_folder
from histoview.metrics.splits import folds as deal
from histoview.models.model_file import SUFFIX
from histoview.study.case import Case
from histoview.study.leakage import identified
from histoview.study.models import check_destination, recipe_named
from histoview.study.sources import study_digests
from histoview.study.study import Study
from histoview.study.units import units
from histoview.workflows.evaluation.commands import command, recipe_options
from histoview.workflows.evaluation.evaluate import evaluation_files, require_free_results, write_evaluation
from histoview.workflows.evaluation.trial import judge, scores_of
from histoview.workflows.interface.registry import kind_named, kinds
from histoview.workflows.interface.trials import Evaluation, Trial
from histoview.workflows.prediction.outputs import slide_files
from histoview.workflows.prediction.result_folder import forget_result, read_summaries

RESULTS = "results"


@dataclass(frozen=True)
class Fold:
    """`study` has the fold's patients as its test split. It is never saved, and shares the real study's cache."""

    number: int
    study: Study


def cross_validate(
    kind: str,
    study: Study,
    out: Path | str,
    *,
    folds: int = 5,
    recipe: Any = "default",
    seed: int | None = None,
    compute: Compute = DEFAULT,
    progress: Progress = SILENT,
) -> Evaluation:
    """Each fold samples, trains, calibrates and sets its thresholds anew. What is finished in `out` is kept."""
    its_kind = kind_named(kind)
    if not (its_kind.recipes and its_kind.predicts):
        able = ", ".join(each.name for each in kinds() if each.recipes and each.predicts)
        raise HistoviewError(f"These kinds of model can be cross-validated: {able}. '{kind}' cannot.")
    chosen, out = recipe_named(recipe, its_kind.recipes), prepared_folder(out)
    seed = study.settings.seed if seed is None else seed
    study = identified(study.trying(seed=seed), progress)
    cases = list(filter(its_kind.has_truth, study.cases))
    dealt = folds_of(study, cases, folds)
    its_study, its_recipe = study_digests(study, out), fingerprint(kind, its_kind.settled(study, chosen), folds, seed)
    provenance = Provenance("cross-validate", {"study": its_study, "recipe, seed or number of folds": [its_recipe]})
    provenance.require(*evaluation_files(out))
    run = [fingerprint(digest, its_recipe) for digest in its_study]
    predicted = require_free_results(out / RESULTS, cases, run)
    for fold in dealt:
        check_destination(fold.study, _model_path(out, fold))
        with _named(fold):
            its_kind.check_fold(fold.study)
    if unused := len(study.cases) - len(cases):
        progress.note(f"Slides with no label are left out: {unused:,} of {len(study.cases):,}.")
    its_kind.prepare(study, cases, chosen, compute, progress)

    work = partial(_run, kind, chosen, out, run, replace(compute, scheduler=None))
    trials = tuple(each("Cross-validating", work, dealt, progress, compute.scheduler))
    done = Evaluation(out, trials, scores_of(trials, seed))
    options = ["--folds", str(folds), *recipe_options(its_kind, chosen), "--seed", str(seed)]
    commands = [command(["cross-validate", kind, study.folder.name], out, options, compute)]
    write_evaluation(done, study, commands, provenance, progress)
    for name in read_summaries(out / RESULTS).keys() - {case.name for case in cases}:
        forget_result(out / RESULTS, name)
        predicted.remove(*slide_files(out / RESULTS, name))
    copy_file(out / "slides.csv", out / RESULTS / "slides.csv", predicted.move)
    return done


def folds_of(study: Study, cases: Sequence[Case], count: int) -> list[Fold]:
    """Stratified by label and by having outlines, whatever the study's own split is."""
    unit = units([case.record for case in cases])
    patients = len(set(unit.values()))
    if not 2 <= count <= patients:
        raise HistoviewError(
            f"{count} folds cannot be made of {patients} labelled patients. There must be at least two folds, and "
            "a patient for each."
        )
    strata = [(unit[case.name], f"{case.record.label} {case.has_outlines}") for case in cases]

    def testing(units: set[str]) -> Study:
        sides = {name: "test" if its in units else "train" for name, its in unit.items()}
        records = study.settings.slides
        return study.trying(slides=tuple(each.model_copy(update={"split": sides.get(each.name)}) for each in records))

    return [Fold(number, testing(units)) for number, units in enumerate(deal(strata, count, study.settings.seed), 1)]


def _run(
    kind: str, recipe: Any, out: Path, run: Sequence[str], compute: Compute, fold: Fold, progress: Progress
) -> Trial:
    study, path = fold.study, _model_path(out, fold)
    with _named(fold):
        done = kind_named(kind).train(study, path, recipe=recipe, compute=compute, register=False, progress=progress)
        trial = judge(done.model, study, study.cases_in("test"), out / RESULTS, compute, progress, run)
    return replace(trial, outcomes=tuple(replace(outcome, fold=fold.number) for outcome in trial.outcomes))


def _model_path(out: Path, fold: Fold) -> Path:
    return out / "models" / f"fold-{fold.number}{SUFFIX}"


@contextmanager
def _named(fold: Fold) -> Iterator[None]:
    try:
        yield
    except HistoviewError as error:
        raise HistoviewError(f"In fold {fold.number}: {error}") from error
