"""What a report says so that it can be made again: commands, settings and versions."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from histoview.files import fingerprint
from histoview.metrics.table import Table
from histoview.models.model_file import ModelFile
from histoview.reports.page import Section, Text
from histoview.study.study import Study
from histoview.workflows.evaluation.commands import (
    without_folder,
)
from histoview.workflows.interface.registry import kind_named

_PACKAGES = ("histoview", "torch", "timm", "openvino", "scikit-learn", "numpy", "openslide-python", "shapely")


def rerun(study: Study, models: Sequence[ModelFile], commands: Sequence[str]) -> Section:
    card: Any = models[0].card(kind_named(models[0].kind).card)
    numbers: dict[str, int] = {}  # not IDs, which a reader could guess at and test against the digest
    slides = [(r.identity, r.label, numbers.setdefault(r.person, len(numbers)), r.split) for r in study.settings.slides]
    cohort = fingerprint(slides, [case.outlines_stamp() for case in study.cases])
    settings = [
        ("Model" if len(models) == 1 else "Models", ", ".join(f"{m.path.name} ({m.digest})" for m in models)),
        ("Cohort", f"{cohort}: a digest of the slides, labels, patients, split and outlines"),
        ("Encoder", card.encoder.name or "imported features"),
        ("Seeds", f"training {card.seed}, split {study.settings.split_seed}"),
    ]
    if card.encoder.architecture:
        grid = f"{card.patches.size} px at {card.patches.mpp:g} µm/px, tissue sensitivity {card.tissue_sensitivity:g}"
        settings.append(("Patches", grid))
    recipe = card.recipe.model_dump(mode="json")
    nested = {name: its for name, its in recipe.items() if isinstance(its, dict)}
    settings.append(("Recipe", _listed({name: value for name, value in recipe.items() if name not in nested})))
    settings += [(f"Recipe: {name}", _listed(its)) for name, its in nested.items()]
    versions = {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}
    settings.append(("Versions", f"{_listed(versions)}; {platform.system()} on {platform.machine()}"))
    return Section(
        "To run it again",
        [
            Text("Folders are left out: add them where they differ."),
            *(Text(each, "code") for each in commands),
            Table("", (), settings, labels=2),
        ],
    )


def _listed(fields: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return (
            " ".join(map(str, value)) or "none"
            if isinstance(value, list)
            else "none"
            if value is None
            else without_folder(value)
        )

    return ", ".join(f"{name.replace('_', ' ')} {shown(value)}" for name, value in fields.items())
