"""Training in the window: the orders under way, the curves as they grow, and the study's models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from psygnal import Signal

from histoview.encoders.compute import Compute
from histoview.gui.background import Runner
from histoview.gui.model.jobs import Jobs
from histoview.gui.model.messages import Message, Messages
from histoview.gui.model.session import Session
from histoview.jobs.progress import Epoch
from histoview.jobs.queue import Job
from histoview.jobs.worker import WorkerError
from histoview.models.model_file import ModelFile
from histoview.study.model_provenance import changes_since, provenance_of
from histoview.study.models import Training, models_of
from histoview.study.study import Study
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.training.training_request import (
    TrainingRequest,
    forget_request,
    run_request,
    unfinished_requests,
)


@dataclass(frozen=True)
class StudyModel:
    """A model of the study, and what has changed there since it was trained (None if that is not known)."""

    file: ModelFile
    changes: list[str] | None

    @property
    def name(self) -> str:
        return self.file.path.stem


class Trainer:
    """It follows the open study. A job for a study that has since been closed goes on unseen."""

    changed = Signal()
    curves_changed = Signal()
    finished = Signal(ModelFile)

    def __init__(
        self, session: Session, jobs: Jobs, runner: Runner, messages: Messages, compute: Callable[[], Compute]
    ) -> None:
        self.models: list[StudyModel] = []
        self.curves: list[Epoch] = []
        self._session, self._jobs, self._runner = session, jobs, runner
        self._messages, self._compute = messages, compute
        self._under_way: dict[Job, tuple[Path, TrainingRequest]] = {}
        self._unfinished: list[TrainingRequest] = []
        self._study: Study | None = None
        self._digests: dict[ModelFile, ModelFile] = {}
        session.slides.changed.connect(self._follow_study)

    @property
    def under_way(self) -> dict[TrainingRequest, Job]:
        """The open study's orders, the one that runs first."""
        return {request: job for job, (folder, request) in self._under_way.items() if folder == self._folder}

    @property
    def interrupted(self) -> list[TrainingRequest]:
        return [request for request in self._unfinished if request not in self.under_way]

    def train(self, request: TrainingRequest, done: Callable[[ModelFile], object] | None = None) -> Job:
        """Start it, or go on from its last epoch."""
        folder = self._folder
        assert folder is not None
        if request in self.under_way:
            return self.under_way[request]
        self._session.documents.save_now()

        def hear(event: object) -> None:
            if isinstance(event, Epoch) and folder == self._folder:
                self.curves.append(event)
                self.curves_changed.emit()
            elif isinstance(event, str) and event != "waiting":
                if event != "running":
                    del self._under_way[job]
                    self.refresh()
                elif folder == self._folder:
                    self.curves = []
                self.changed.emit()

        def succeeded(training: Training) -> None:
            self.finished.emit(training.model)
            if done:
                done(training.model)
            else:
                self._messages.tell(f"{training.model.path.stem} is trained.")

        step = partial(run_request, folder, request, self._compute())
        failed = partial(self._fail, folder, request)
        job = self._jobs.submit(f"Training the {request.kind}", step, succeeded, on_event=hear, failed=failed)
        self._under_way[job] = folder, request
        self.changed.emit()
        return job

    def forget(self, request: TrainingRequest) -> None:
        if self._folder:
            forget_request(self._folder, request)
            self.refresh()

    def refresh(self) -> None:
        """Look at the study's folder again."""

        def take(found: tuple[list[StudyModel], list[TrainingRequest]]) -> None:
            self.models, self._unfinished = found
            self.changed.emit()

        if study := self._study:
            self._runner.run("models", lambda: (self._read_models(study), unfinished_requests(study.folder)), take)

    @property
    def _folder(self) -> Path | None:
        return self._study.folder if self._study else None

    def _read_models(self, study: Study) -> list[StudyModel]:
        """A file that has not changed is the object read before, which knows its digest."""
        files = [self._digests.setdefault(file, file) for file in models_of(study) if kind_named(file.kind).title]
        bases = {
            kind: provenance_of(study, kind_named(kind).learns_from_outlines) for kind in {file.kind for file in files}
        }
        return [StudyModel(file, changes_since(study, file, bases[file.kind])) for file in files]

    def _follow_study(self) -> None:
        before, study = self._folder, self._session.slides.study
        if study is self._study:
            return
        self._study = study
        if self._folder != before:
            self._runner.cancel("models")
            self.models, self.curves, self._unfinished = [], [], []
            self.changed.emit()
            if study:
                self._runner.run("interrupted", partial(unfinished_requests, study.folder), self._offer_first)
        self.refresh()

    def _offer_first(self, requests: list[TrainingRequest]) -> None:
        if self._folder and (request := next((each for each in requests if each not in self.under_way), None)):
            text = f"Training of the {request.title} was interrupted. It can go on from its last epoch."
            self._messages.tell(text, self._offer(self._folder, request))

    def _fail(self, folder: Path, request: TrainingRequest, error: Exception) -> None:
        if isinstance(error, WorkerError):
            self._messages.posted.emit(Message(str(error), True, error.details, self._offer(folder, request)))
        else:
            self._messages.error(error)

    def _offer(self, folder: Path, request: TrainingRequest) -> tuple[str, Callable[[], object]]:
        def resume() -> None:
            if folder == self._folder:
                self.train(request)
            else:
                self._messages.tell(f"Open the study {folder.name} to go on with its training.")

        return "Resume", resume
