"""Retraining from the Teach tab: a new detector by the old one's recipe, then the two side by side."""

from functools import partial

from psygnal import Signal

from histoview.detector.model import DetectorCard
from histoview.detector.recipe import RECIPES
from histoview.errors import HistoviewError
from histoview.gui.panels.teach.comparison import ComparisonWindow
from histoview.gui.workspace import Workspace
from histoview.models.model_file import ModelFile
from histoview.reports.side_by_side import SideBySide, side_by_side
from histoview.study.study import Study
from histoview.workflows.training.training_request import TrainingRequest


class Retraining:
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.window: ComparisonWindow | None = None
        self._workspace, self._comparing = workspace, False
        for signal in (workspace.trainer.changed, workspace.scoring.changed):
            signal.connect(self._pass_on)

    @property
    def detectors(self) -> list[ModelFile]:
        """The study's, newest first."""
        return [kept.file for kept in self._workspace.trainer.models if kept.file.kind == "detector"]

    @property
    def before(self) -> ModelFile | None:
        """The detector to improve on: the one in use, or else the study's newest."""
        chosen = self._workspace.scoring.model
        return chosen if chosen and chosen.kind == "detector" else next(iter(self.detectors), None)

    @property
    def is_busy(self) -> bool:
        return self._comparing or any(request.kind == "detector" for request in self._workspace.trainer.under_way)

    def retrain(self) -> None:
        workspace, before = self._workspace, self.before
        if (study := workspace.slides.study) is None:
            return

        def done(after: ModelFile) -> None:
            if before is None:
                workspace.messages.tell(
                    f"{after.path.stem} is trained.", ("Use it", partial(workspace.scoring.use, after))
                )
            elif after.path != before.path:
                self._compare(before, after, study)

        try:
            workspace.review.save_now()
            workspace.trainer.train(_order_like(before), done)
        except HistoviewError as error:
            workspace.messages.error(error)

    def compare_newest(self) -> None:
        if (study := self._workspace.slides.study) and len(self.detectors) > 1:
            self._compare(self.detectors[1], self.detectors[0], study)

    def _compare(self, before: ModelFile, after: ModelFile, study: Study) -> None:
        def hear(event: object) -> None:
            if event in ("done", "failed", "cancelled"):
                self._comparing = False
                self.changed.emit()

        def show(found: SideBySide) -> None:
            self.window = ComparisonWindow(self._workspace, study, found)
            self.window.show()

        step = partial(side_by_side, before, after, study, compute=self._workspace.compute)
        self._workspace.jobs.submit("Comparing on the test slides", step, show, on_event=hear)
        self._comparing = True
        self.changed.emit()

    def _pass_on(self) -> None:
        self.changed.emit()


def _order_like(model: ModelFile | None) -> TrainingRequest:
    recipe = model.card(DetectorCard).recipe if model else RECIPES["default"]
    name = recipe.name if recipe.name in RECIPES else "default"
    return TrainingRequest(
        kind="detector", recipe=name, encoder=None if recipe.encoder == RECIPES[name].encoder else recipe.encoder
    )
