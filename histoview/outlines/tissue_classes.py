"""From outlines to the region of each tissue class. Outlines nest, and the innermost one decides."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache

import numpy as np
import shapely

from histoview.outlines.classes import CUT_OUT, NO_MAPPING, UNGROUPED, Role, folded, role_of
from histoview.outlines.geometry import less_smaller, merged, polygons_of
from histoview.outlines.outline import Outline
from histoview.outlines.regions import roles
from histoview.outlines.rings import with_rings_filled

PREDICTED = "Predicted "
"""Begins the class of a model's own outlines, which are never read back as the truth."""
_CUT_OUT = re.compile(r"exclu(de|ded|sion)|cutout|hole|_2")
_NO_CLASS = re.compile(r"ignored?|.*\*|unclassified|unlabell?ed")  # QuPath stars the classes that it ignores


@lru_cache(maxsize=1024)
def class_key(name: str) -> str:
    """The same for every spelling of a class: `Tumor`, `tumours` and `Tumour_area`."""
    word = folded(name).replace("tumour", "tumor").replace("ae", "e").replace("oe", "e")
    word = re.sub(r"(?<=\w)[ _-]+(area|region|tissue)s?$", "", word)
    return re.sub(r"(?<=[a-z]{3})s$", "", re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)", "", word))


def class_regions(outlines: Iterable[Outline], mapping: Mapping[str, Role] = NO_MAPPING) -> dict[str, shapely.Geometry]:
    """The region of each class, under its first spelling. No two overlap, and a cut-out is of no class.

    Outlines that are ignored, or have no class, do nothing.
    """
    areas, spellings, cut_outs = defaultdict(list), dict[str, str](), []
    for area, name in _classified(outlines, mapping):
        if name == CUT_OUT:
            cut_outs.append(area)
        elif name:
            areas[spellings.setdefault(class_key(name), name)].append(area)

    def region(name: str) -> shapely.Geometry:
        others = [*cut_outs, *(area for other, its in areas.items() if other != name for area in its)]
        return merged(less_smaller(*(polygons_of(np.array(each, object)) for each in (areas[name], others))))

    return {name: area for name in areas if not (area := region(name)).is_empty}


def lacks_classes(outlines: Iterable[Outline], mapping: Mapping[str, Role] = NO_MAPPING) -> bool:
    """Whether some of them do nothing only because they have no class, or are still a model's own."""
    return not all(name for _, name in _classified(outlines, mapping))


def _classified(outlines: Iterable[Outline], mapping: Mapping[str, Role]) -> Iterator[tuple[shapely.Geometry, str]]:
    """The areas that are not ignored, each with its class, `CUT_OUT` or nothing."""
    role = cache(lambda kind: role_of(kind, mapping))
    outlines = with_rings_filled(list(outlines), lambda line: role(line.kind) == "tumor")
    for outline, its_role in zip(outlines, roles(outlines, mapping), strict=True):
        name = _class_of(outline, its_role, named=bool(outline.name[:1].isalpha() and role(outline.name)))
        if its_role == "ignore" or (not its_role and _NO_CLASS.fullmatch(class_key(name))):
            continue
        cuts = outline.cut_out or _CUT_OUT.fullmatch(class_key(name)) or (not name and its_role == "benign")
        yield outline.geometry, CUT_OUT if cuts else name


def _class_of(outline: Outline, role: Role | None, *, named: bool) -> str:
    """Empty if it has none. A model's outline has one only once the user has given its class a role."""
    kind = outline.kind.strip()
    if folded(kind).startswith(folded(PREDICTED) + " "):
        return kind[len(PREDICTED) :] if role else ""
    if kind in ("", UNGROUPED) and named:
        return outline.name.strip()
    if kind in ("", UNGROUPED, "_0", "_1"):
        return "tumor" if role == "tumor" else ""
    return kind
