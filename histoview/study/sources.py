"""The digests by which a manifest knows a study again: by its place, or by its content once it has moved."""

import os
from contextlib import suppress
from pathlib import Path

from histoview.files import fingerprint
from histoview.manifest import place_of
from histoview.study.study import Study


def study_digests(study: Study, out: Path) -> list[str]:
    """Splits are no part, so that a study and its folds are one.

    Its place is also taken from `out`, where the step writes, so that a copied project replaces its own copies.
    """
    settings = study.settings
    slides = [(r.identity or r.name, r.label, r.person, _features(r.features)) for r in settings.slides]
    method = (settings.patches, settings.tissue_sensitivity, settings.partition, settings.sampling, settings.split_seed)
    digests = [place_of(study.folder), fingerprint(slides, *method)]
    with suppress(ValueError):  # they are on two drives
        digests.append(fingerprint(Path(os.path.relpath(study.folder.resolve(), out.resolve())).parts))
    return digests


def _features(path: Path | None) -> tuple[str, int] | None:
    """Enough to tell two encoders' files apart without reading them, wherever the project lies."""
    return (path.parent.name, path.stat().st_size) if path and path.is_file() else None
