"""Finding a study's files again after they have moved."""

from collections import defaultdict
from itertools import chain
from pathlib import Path

from histoview.outlines.reading import outline_files
from histoview.slides.discovery import find_slides, slide_identity, slide_name
from histoview.study.intake.feature_files import is_feature_file
from histoview.study.study import Study


def missing_files(study: Study) -> list[str]:
    """The names of the slides whose image, outlines or features are not where the study left them."""
    records = study.settings.slides
    return [r.name for r in records if not all(path.exists() for _, path in r if isinstance(path, Path))]


def relink(study: Study, folder: Path | str) -> Study:
    """Look in and under `folder`. A slide must match by content as well as by name; other files, without doubt."""
    folder = Path(folder).resolve()
    slides = defaultdict(list)
    for path in find_slides([folder]):
        slides[slide_name(path)].append(path)
    others = defaultdict(list)
    for path in chain(*outline_files(folder).values(), filter(is_feature_file, folder.rglob("*"))):
        others[path.name].append(path)
    changes: dict[str, dict[str, Path]] = defaultdict(dict)
    for record in study.settings.slides:
        if record.path and not record.path.exists():
            for path in slides[record.name]:
                if record.identity in (None, slide_identity(path)):
                    changes[record.name]["path"] = path
        for field, old in (("outlines", record.outlines), ("features", record.features)):
            if old and not old.exists():
                found = [path for path in others[old.name] if path.parent.name == old.parent.name] or others[old.name]
                if len(found) == 1:
                    changes[record.name][field] = found[0]
    return study.amend(changes)
