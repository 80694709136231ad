"""The demo: a small synthetic study, the real pipeline on it, and the result on slides that it never saw."""

from dataclasses import dataclass
from pathlib import Path

from histoview.encoders.compute import DEFAULT, Compute
from histoview.errors import HistoviewError
from histoview.files import user_folder
from histoview.jobs.progress import SILENT, Progress
from histoview.study.models import results_folder
from histoview.study.study import Study
from histoview.study.study_file import is_study
from histoview.synthetic.slides import PATCH_SPEC, draw_cohort
from histoview.workflows.intake.create import create_study, plan_study
from histoview.workflows.interface.results import Summary
from histoview.workflows.prediction.predict import predict
from histoview.workflows.training.train_detector import train_detector

NOTICE = "The demo's slides are synthetic: a program drew them, and they show no patient's tissue."
RECIPE = "quick"
_STUDY = "synthetic study"


@dataclass(frozen=True)
class Demo:
    study: Study
    model: Path
    results: Path
    unseen: tuple[Summary, ...]
    """The test slides' results, most suspicious first."""


def demo_folder(folder: Path | str | None, seed: int) -> Path:
    """Where the demo keeps its files. It never writes among anyone else's."""
    folder = Path(folder) if folder else user_folder("cache") / f"demo-{seed}"
    if folder.exists() and not (folder / _STUDY).exists() and (folder.is_file() or any(folder.iterdir())):
        raise HistoviewError(f"{folder} is not empty. Give the demo a new or empty folder.")
    return folder


def demo_study(folder: Path | str | None = None, *, seed: int = 0, progress: Progress = SILENT) -> Study:
    """Draw the slides and make their study, or open the one that an earlier demo left."""
    folder = demo_folder(folder, seed)
    if is_study(folder / _STUDY):
        return Study.open(folder / _STUDY)
    (folder / _STUDY).mkdir(parents=True, exist_ok=True)
    draw_cohort(folder, seed, progress)
    plan = plan_study(folder / "slides", folder / "labels.csv", folder / "annotations", progress=progress)
    return create_study(folder / _STUDY, plan, patches=PATCH_SPEC, seed=seed, split_seed=seed)


def run_demo(
    folder: Path | str | None = None,
    *,
    seed: int = 0,
    compute: Compute = DEFAULT,
    progress: Progress = SILENT,
) -> Demo:
    progress.note(NOTICE)
    study = demo_study(folder, seed=seed, progress=progress)
    model = train_detector(study, recipe=RECIPE, compute=compute, progress=progress).model
    results = results_folder(study, model)
    summaries = predict(model, study.cases_in("test"), results, compute=compute, progress=progress).results
    return Demo(study, model.path, results, tuple(sorted(summaries.values(), key=lambda s: s.urgency, reverse=True)))
