"""Cases worked by hand. At 0.5 microns per pixel the margin is 75 pixels."""

import numpy as np
import pytest
import shapely
from scipy import ndimage
from shapely import MultiPolygon, Point, box

from histoview.metrics.froc import Hits, froc, match_detections

MPP = (0.5, 0.5)
LESION = box(1000, 1000, 2000, 2000)


def outcome(tumor, *detections, mpp=MPP):
    hits = match_detections(tumor, mpp, detections)
    return sorted(hits.lesions), sorted(hits.false_positives)


def test_repeat_hits_are_free_and_the_best_counts():
    assert outcome(LESION, (0.3, 1100, 1100), (0.9, 1500, 1500), (0.5, 1900, 1900)) == ([0.9], [])


def test_a_near_miss_hits_within_37_microns():
    assert outcome(LESION, (0.6, 2074, 1500), (0.8, 2076, 1500)) == ([0.6], [0.8])
    assert outcome(LESION, (0.6, 2074, 1500), (0.8, 1500, 2074), mpp=(1, 0.5)) == ([0.8], [0.6])


@pytest.mark.parametrize(("microns", "lesions"), [(195, []), (205, [0.7])])
def test_isolated_cells_are_neither_counted_nor_penalised(microns, lesions):
    assert outcome(Point(500, 500).buffer(microns), (0.7, 500, 500)) == (lesions, [])


@pytest.mark.parametrize(("gap", "lesions"), [(140, [0.7]), (160, [0, 0.7])])
def test_lesions_under_75_microns_apart_are_one(gap, lesions):
    pair = MultiPolygon([LESION, box(2000 + gap, 1000, 3000, 2000)])
    assert outcome(pair, (0.7, 1500, 1500)) == (lesions, [])


def test_holes_are_filled_with_whatever_lies_in_them():
    ring = box(0, 0, 3000, 3000) - box(100, 100, 2900, 2900)
    assert outcome(ring | LESION, (0.4, 500, 500)) == ([0.4], [])


@pytest.mark.parametrize("tumor", [None, shapely.Polygon()])
def test_on_a_slide_without_lesions_every_detection_is_false(tumor):
    assert outcome(tumor, (0.2, 5, 5), (0.4, 5, 5)) == ([], [0.2, 0.4])
    assert froc([match_detections(tumor, MPP, [])]) is None
    assert froc([]) is None


def test_the_score():
    slides = [
        Hits(np.array([0.9, 0.7]), np.array([0.8])),
        Hits(np.array([0.3, 0]), np.array([0.6, 0.5])),
        Hits(np.array([]), np.array([0.4])),
        Hits(np.array([]), np.array([])),
    ]
    # The 1st, 2nd and 4th false positives (0.8, 0.6, 0.4) reach 1/4, 1/2 and 1 a slide, with 1, 2 and 2
    # of the 4 lesions found. The higher rates are never reached and take the curve's end, 3 of 4.
    result = froc(slides)
    assert result.sensitivities == (0.25, 0.5, 0.5, 0.75, 0.75, 0.75)
    assert result.score == pytest.approx(3.5 / 6)
    assert froc(slides, [2, 1, 0, 1]).score == froc([slides[0], *slides[:2], slides[3]]).score


def test_no_detections_score_nothing():
    assert froc([match_detections(LESION, MPP, [])]).score == 0


def test_outlines_give_the_lesions_that_a_mask_does():
    random = np.random.default_rng(1)
    centres, sizes = random.uniform(300, 2300, (25, 2)), random.uniform(10, 150, (25, 2))
    tumor = shapely.union_all(shapely.box(*(centres - sizes).T, *(centres + sizes).T))
    mask = shapely.contains_xy(tumor, *np.mgrid[0:2600:4, 0:2600:4])
    grown = ndimage.binary_fill_holes(ndimage.distance_transform_edt(~mask) * 4 < 37.5)
    labels, count = ndimage.label(grown, np.ones((3, 3)))
    axes = [16 * np.sqrt(np.linalg.eigvalsh(np.cov(np.nonzero(labels == n + 1)))[-1]) for n in range(count)]
    lesions = sum(axis >= 275 for axis in axes)
    assert 0 < lesions < count
    assert len(match_detections(tumor, (1, 1), []).lesions) == lesions
