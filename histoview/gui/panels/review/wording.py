"""Findings and confirmed lesions in words."""

from histoview.gui.model.findings import Entry
from histoview.outlines.sizes import size_mm
from histoview.study.confirmed import MACRO_MM, MICRO_MM, size_class, size_text

CLASS_LIMITS = (
    "Tick it to give each lesion the class of a deposit in a lymph node.\n"
    f"Macrometastasis: over {MACRO_MM:g} mm. Micrometastasis: over {MICRO_MM:g} mm, or more than 200 cells,\n"
    "which is for you to count. The class comes only from a drawn or accepted outline."
)


def title(entry: Entry) -> str:
    if entry.lesion and entry.rank is not None:
        return f"{'Faint peak' if entry.lesion.faint else 'Finding'} {entry.rank + 1}"
    return "Drawn lesion" if entry.decision and entry.decision.origin == "drawn" else "Accepted earlier"


def size(entry: Entry, mpp: tuple[float, float] | None) -> str:
    """An outline that is still a patch-wise model's is good to a patch."""
    if mpp is None:
        return "No size without a resolution"
    length, patch = size_mm(entry.geometry, mpp), _patch_mm(entry)
    return f"{length:.2f} ± {patch:.2f} mm" if patch else size_text(length)


def state(entry: Entry, mpp: tuple[float, float] | None, lymph_node: bool) -> str:
    if entry.decision is None:
        return "Common in benign tissue" if entry.lesion and entry.lesion.faint else ""
    if not entry.confirmed:
        return "✕ Rejected"
    if mpp is None or not lymph_node:
        return "✓ Tumour"
    length, patch = size_mm(entry.geometry, mpp), _patch_mm(entry)
    unsure = size_class(length - patch) != size_class(length + patch)
    return f"✓ {size_class(length).capitalize()}{', borderline' if unsure else ''}"


def _patch_mm(entry: Entry) -> float:
    if entry.lesion is None or entry.lesion.outline or (entry.confirmed and entry.confirmed.origin == "drawn"):
        return 0.0
    return entry.lesion.grid.step[0] * entry.lesion.mpp[0] / 1000
