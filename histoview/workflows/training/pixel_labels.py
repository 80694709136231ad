"""What is known of each point of a slide, for a dense detector: tumour, benign, or nothing."""

import numpy as np
import shapely

from histoview.detector.experts import BENIGN_PIXEL, TUMOR_PIXEL
from histoview.detector.recipe import PartitionRule
from histoview.outlines.regions import tumor_boxes, tumour_region
from histoview.slides.slide import Slide
from histoview.study.reviews import read_review
from histoview.workflows.patching.crops import Layers
from histoview.workflows.patching.partition import SlidePartition


def tumor_layers(part: SlidePartition, slide: Slide, rule: PartitionRule) -> Layers:
    """What lies outside the outlines is benign only if they are complete. Corrections come last."""
    case, outlined, layers = part.case, bool(part.cover.any()), []
    if part.tumor is False or (outlined and part.exhaustive):
        layers.append((part.patches.grid.area(part.patches.cells), BENIGN_PIXEL))
    if outlined:
        region = (tumor_boxes if rule.shape == "box" else tumour_region)(case.drawing(slide).outlines, case.classes)
        layers += [(piece, TUMOR_PIXEL) for piece in shapely.get_parts(region)]
    decisions = read_review(case).decisions if part.corrected.any() else ()
    return layers + [(each.geometry, TUMOR_PIXEL if each.verdict == "tumor" else BENIGN_PIXEL) for each in decisions]


def labels_at(layers: Layers, points: np.ndarray) -> np.ndarray:
    labels, tree = np.zeros(len(points), np.uint8), shapely.STRtree(shapely.points(points))
    for area, label in layers:
        labels[tree.query(area, predicate="intersects")] = label
    return labels
