"""The digests by which a manifest knows a slide again: by its place, or by its content once it has moved."""

from contextlib import suppress

from histoview.errors import SlideError
from histoview.importers.feature_files import FeatureFile
from histoview.manifest import place_of
from histoview.slides.identity import image_identity
from histoview.study.case import Case


def slide_digests(case: Case) -> list[str]:
    path, features = case.record.path, case.record.features
    digests = [place_of(file) for file in (path, features) if file]
    with suppress(SlideError):
        if path:
            digests.append(image_identity(path))
        elif features:
            digests.append(FeatureFile.open(case.name, features).identity())
    return digests
