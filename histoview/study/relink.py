"""Finding a study's files again after they have moved."""

from collections import defaultdict
from pathlib import Path

from histoview.outlines.reading import outline_files
from histoview.slides.discovery import find_slides, slide_identity, slide_name
from histoview.study.study import Study


def missing_files(study: Study) -> list[str]:
    """The names of the slides whose image, outlines or features are not where the study left them."""
    records = study.settings.slides
    return [r.name for r in records if not all(path.exists() for _, path in r if isinstance(path, Path))]


def relink(study: Study, folder: Path | str) -> Study:
    """Look in and under `folder`. A slide must match by content as well as by name."""
    folder = Path(folder).resolve()
    slides = defaultdict(list)
    for path in find_slides([folder]):
        slides[slide_name(path)].append(path)
    others = {path.name: path for paths in outline_files(folder).values() for path in paths}
    others |= {path.name: path for path in folder.rglob("*") if path.suffix in (".h5", ".pt")}
    changes: dict[str, dict[str, Path]] = defaultdict(dict)
    for record in study.settings.slides:
        if record.path and not record.path.exists():
            for path in slides[record.name]:
                if record.identity in (None, slide_identity(path)):
                    changes[record.name]["path"] = path
        for field, old in (("outlines", record.outlines), ("features", record.features)):
            if old and not old.exists() and old.name in others:
                changes[record.name][field] = others[old.name]
    return study.amend(changes)
