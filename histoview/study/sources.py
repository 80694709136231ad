"""The digests by which a manifest knows a slide or a study again: by its place, or by its content once it has moved."""

from contextlib import suppress

from histoview.errors import SlideError
from histoview.files import fingerprint
from histoview.importers.feature_files import FeatureFile
from histoview.manifest import place_of
from histoview.slides.identity import image_identity
from histoview.study.case import Case
from histoview.study.study import Study


def slide_digests(case: Case) -> list[str]:
    path, features = case.record.path, case.record.features
    digests = [place_of(file) for file in (path, features) if file]
    with suppress(SlideError):
        if path:
            digests.append(image_identity(path))
        elif features:
            digests.append(FeatureFile.open(case.name, features).identity())
    return digests


def study_digests(study: Study) -> list[str]:
    """Splits are no part, so that a study and its folds are one."""
    slides = [(record.identity or record.name, record.label) for record in study.settings.slides]
    return [place_of(study.folder), fingerprint(slides)]
