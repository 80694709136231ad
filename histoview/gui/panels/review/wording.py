"""Findings and confirmed lesions in words."""

from histoview.gui.model.findings import Entry
from histoview.study.prediction.results import percent
from histoview.study.teaching.confirmed import MACRO_MM, MICRO_MM, diameter_mm, size_class

CLASS_LIMITS = (
    "The classes of a deposit in a lymph node.\n"
    f"Macrometastasis: over {MACRO_MM:g} mm. Micrometastasis: over {MICRO_MM:g} mm, or more than 200 cells,\n"
    "which is for you to count. The class comes only from a drawn or accepted outline."
)


def millimetres(length: float) -> str:
    """Never rounded down onto the limit of a class."""
    digits = 3 if any(limit < length < limit + 0.005 for limit in (MICRO_MM, MACRO_MM)) else 2
    return f"{length:.{digits}f} mm"


def title(entry: Entry) -> str:
    if entry.rank is not None:
        return f"Finding {entry.rank + 1}"
    return "Drawn lesion" if entry.decision and entry.decision.origin == "drawn" else "Accepted earlier"


def score(entry: Entry) -> str:
    return percent(entry.lesion.score) if entry.lesion else ""


def size(entry: Entry, mpp: tuple[float, float] | None) -> str:
    """An outline that is still the model's is good to a patch."""
    if mpp is None:
        return "No size without a resolution"
    length, patch = diameter_mm(entry.geometry, mpp), _patch_mm(entry)
    return f"{length:.2f} ± {patch:.2f} mm" if patch else millimetres(length)


def state(entry: Entry, mpp: tuple[float, float] | None) -> str:
    if entry.decision is None:
        return "Faint" if entry.lesion and entry.lesion.faint else ""
    if not entry.confirmed:
        return "✕ Rejected"
    if mpp is None:
        return "✓ Tumour"
    length, patch = diameter_mm(entry.geometry, mpp), _patch_mm(entry)
    unsure = size_class(length - patch) != size_class(length + patch)
    return f"✓ {size_class(length).capitalize()}{', borderline' if unsure else ''}"


def _patch_mm(entry: Entry) -> float:
    if entry.lesion is None or (entry.confirmed and entry.confirmed.origin == "drawn"):
        return 0.0
    return entry.lesion.grid.step[0] * entry.lesion.mpp[0] / 1000
