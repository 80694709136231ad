"""Retraining from the Teach tab: a new model by the old one's recipe, then the two side by side."""

from functools import partial

from psygnal import Signal

from histoview.errors import HistoviewError
from histoview.gui.panels.teach.comparison import ComparisonWindow
from histoview.gui.workspace import Workspace
from histoview.models.model_file import ModelFile
from histoview.reports.side_by_side import SideBySide, side_by_side
from histoview.study.study import Study
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.training.training_request import TrainingRequest


class Retraining:
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.window: ComparisonWindow | None = None
        self._workspace, self._comparing = workspace, False
        for signal in (workspace.trainer.changed, workspace.scoring.changed):
            signal.connect(self._pass_on)

    @property
    def before(self) -> ModelFile | None:
        """The model to improve on: the one in use, or else the study's newest that corrections teach."""
        models = [self._workspace.scoring.model, *(kept.file for kept in self._workspace.trainer.models)]
        return next((model for model in models if model and kind_named(model.kind).learns_from_outlines), None)

    @property
    def models(self) -> list[ModelFile]:
        """The study's of that kind, newest first."""
        before = self.before
        return [kept.file for kept in self._workspace.trainer.models if before and kept.file.kind == before.kind]

    @property
    def is_busy(self) -> bool:
        under_way = self._workspace.trainer.under_way
        return self._comparing or any(kind_named(request.kind).learns_from_outlines for request in under_way)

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
            workspace.trainer.train(_request_like(before), done)
        except HistoviewError as error:
            workspace.messages.error(error)

    def compare_newest(self) -> None:
        if (study := self._workspace.slides.study) and len(self.models) > 1:
            self._compare(self.models[1], self.models[0], study)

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


def _request_like(model: ModelFile | None) -> TrainingRequest:
    """With no model to improve on, a detector."""
    if model is None:
        return TrainingRequest(kind="detector")
    kind = kind_named(model.kind)
    recipe = model.card(kind.card).recipe
    named = kind.recipes.get(recipe.name, kind.recipes["default"])
    encoder = None if recipe.encoder == named.encoder else recipe.encoder
    return TrainingRequest(kind=kind.name, recipe=named.name, encoder=encoder)
