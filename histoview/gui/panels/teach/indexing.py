"""The index of the open slides: read from the cache in the background, and filled by a job when asked."""

from collections.abc import Sequence
from functools import partial

from psygnal import Signal

from histoview.gui.workspace import Workspace
from histoview.jobs.queue import Job
from histoview.plurals import counted
from histoview.study.case import Case, require_distinct
from histoview.workflows.search.index import EmbeddingSource, Encoded, Index, encode_slides, index_at_hand, sources

_MODELS_TRIED = 2


class Indexing:
    """`replaced` comes when `index` is another, and `changed` when anything here is. `best` may not be in use yet."""

    changed = Signal()
    replaced = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.index: Index | None = None
        self.best: EmbeddingSource | None = None
        self.is_loading = False
        self.job: Job | None = None
        self._workspace, self._session = workspace, workspace.session
        self._made_for: tuple[object, ...] = (None, None, None)
        for signal in (self._session.slides.changed, workspace.scoring.changed, workspace.compute_changed):
            signal.connect(self._follow)
        self._follow()

    @property
    def on_screen(self) -> Encoded | None:
        case = self._session.case
        there = self.index and case and self._session.slide and case.name in self.index.numbers
        return self.index.slide(case.name) if there and self.index and case else None

    def prepare(self, cases: Sequence[Case], source: EmbeddingSource) -> None:
        """Encode `cases` as a job. What a cancelled job had finished is taken up too."""
        if self.job:
            return

        def hear(event: object) -> None:
            if event in ("done", "failed", "cancelled"):
                self.job = None
                self.reload()

        step = partial(encode_slides, source, cases, compute=self._workspace.compute)
        self.job = self._workspace.jobs.submit(f"Preparing {counted(len(cases), 'slide')}", step, on_event=hear)
        self.changed.emit()

    def reload(self) -> None:
        study, cases, model = self._session.slides.study, self._session.slides.cases, self._workspace.scoring.model
        precision = self._workspace.compute.precision

        def load() -> tuple[EmbeddingSource, Index | None]:
            *trained, general = sources(study, model)
            choices = [*trained[:_MODELS_TRIED], general]
            return choices[0], index_at_hand(choices, require_distinct(cases), precision) if cases else None

        def failed(error: Exception) -> None:
            self._take((None, None))
            self._workspace.messages.error(error)

        self.is_loading = True
        self._workspace.runner.run("teach index", load, self._take, failed)
        self.changed.emit()

    def _take(self, found: tuple[EmbeddingSource | None, Index | None]) -> None:
        (self.best, self.index), self.is_loading = found, False
        self.replaced.emit()
        self.changed.emit()

    def _follow(self) -> None:
        """Another model's index replaces this one when it is ready; for other slides or patches it is no use."""
        session, workspace = self._session, self._workspace
        settings = session.slides.study and session.slides.study.settings
        slides = (session.slides.cases, settings and (settings.patches, settings.tissue_sensitivity))
        before, self._made_for = self._made_for, (slides, workspace.scoring.model, workspace.compute.precision)
        if slides != before[0]:
            self._take((None, None))
        if self._made_for != before:
            self.reload()
