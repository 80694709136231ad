"""What is known of each point of a slide, for a dense detector: tumour, benign, or nothing."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from histoview.detector.experts import BENIGN_PIXEL, TUMOR_PIXEL
from histoview.detector.recipe import PartitionRule
from histoview.encoders.dense import STRIDE
from histoview.outlines.classes import Role, role_of
from histoview.outlines.geometry import polygons_of
from histoview.outlines.outline import Outline
from histoview.outlines.regions import tumor_boxes, tumour_region
from histoview.outlines.tissue_classes import class_regions
from histoview.slides.patches import PatchReader
from histoview.study.reviews import read_review
from histoview.workflows.patching.crops import Layers
from histoview.workflows.patching.partition import SlidePartition


def tumor_layers(part: SlidePartition, reader: PatchReader, rule: PartitionRule) -> Layers:
    """What lies outside the outlines is benign only if they are complete. Corrections come last."""
    case, outlined, layers = part.case, bool(part.cover.any()), []
    if part.tumor is False or (outlined and part.exhaustive):
        layers.append((part.patches.grid.area(part.patches.cells), BENIGN_PIXEL))
    if outlined:
        outlines = case.drawing(reader.slide).outlines
        region = (tumor_boxes if rule.shape == "box" else tumour_region)(outlines, case.classes)
        layers += _beside(region, outlines, case.classes, STRIDE * max(reader.pixel))
        layers += [(piece, TUMOR_PIXEL) for piece in shapely.get_parts(region)]
    decisions = read_review(case).decisions if part.corrected.any() else ()
    return layers + [(each.geometry, TUMOR_PIXEL if each.verdict == "tumor" else BENIGN_PIXEL) for each in decisions]


def _beside(tumor: shapely.Geometry, outlines: Sequence[Outline], classes: Mapping[str, Role], reach: float) -> Layers:
    """Where benign tissue is outlined right up to the tumour, what the outlines leave out between them is lumen or air.

    That is unlabelled within `reach` of the tumour. As benign, it would thin out the tumour in the same map pixels.
    """
    if not any(outline.kind and role_of(outline.kind, classes) == "benign" for outline in outlines):
        return []
    regions = class_regions(outlines, classes)
    benign = polygons_of(
        np.array([area for name, area in regions.items() if role_of(name, classes) == "benign"], object)
    )
    pieces = polygons_of(tumor)
    bordered = pieces[np.unique(shapely.STRtree(benign).query(pieces, predicate="dwithin", distance=reach)[0])]
    rims = shapely.buffer(shapely.simplify(bordered, reach / 4), reach, quad_segs=2)
    return [*((rim, 0) for rim in rims), *((piece, BENIGN_PIXEL) for piece in benign)]


def labels_at(layers: Layers, points: np.ndarray) -> np.ndarray:
    labels, tree = np.zeros(len(points), np.uint8), shapely.STRtree(shapely.points(points))
    for area, label in layers:
        labels[tree.query(area, predicate="intersects")] = label
    return labels
