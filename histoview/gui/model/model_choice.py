"""Which model a list of slides opens with, and where its results are. This reads files."""

from contextlib import suppress
from pathlib import Path

from histoview.errors import HistoviewError
from histoview.files import fingerprint, user_folder, write_text
from histoview.gui.model.slide_list import Collection
from histoview.models.model_file import ModelFile
from histoview.study.models import models_of, results_folder
from histoview.workflows.interface.registry import kind_named


def model_for(collection: Collection) -> ModelFile | None:
    """The one that gave the results which were opened; or else the one last chosen or trained, whichever is later."""
    models = models_of(collection.study) if collection.study else []
    dated = [(model.path.stat().st_mtime, model) for model in models if kind_named(model.kind).predicts]
    with suppress(OSError, HistoviewError):
        note = _note(collection)
        dated.append((note.stat().st_mtime, ModelFile(note.read_text("utf-8"))))
    latest = (model for _, model in sorted(dated, key=lambda each: -each[0]))
    return next((model for model in latest if not collection.results or _gave(model, collection)), None)


def choose_results_folder(model: ModelFile, collection: Collection) -> Path:
    """The folder of the model's results. The choice is remembered, so that a review goes on after a restart."""
    write_text(_note(collection), str(model.path))
    if collection.results and _gave(model, collection):
        return collection.results
    if collection.study:
        return results_folder(collection.study, model)
    return user_folder("cache") / "results" / model.digest / fingerprint(_folders(collection))


def _gave(model: ModelFile, collection: Collection) -> bool:
    return {summary.model for summary in collection.summaries.values()} == {model.digest}


def _folders(collection: Collection) -> list[Path]:
    """Results are named after slides, so those of loose slides are kept apart by the folders that these are in."""
    return sorted({case.record.path.parent for case in collection.cases if case.record.path})


def _note(collection: Collection) -> Path:
    place = collection.study.folder if collection.study else _folders(collection)
    return user_folder("config") / "chosen-models" / fingerprint(place)
