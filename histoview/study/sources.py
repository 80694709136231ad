"""The digests by which a manifest knows a study again: by its place, or by its content once it has moved."""

from histoview.files import fingerprint
from histoview.manifest import place_of
from histoview.study.study import Study


def study_digests(study: Study) -> list[str]:
    """Splits are no part, so that a study and its folds are one."""
    slides = [(record.identity or record.name, record.label) for record in study.settings.slides]
    return [place_of(study.folder), fingerprint(slides)]
