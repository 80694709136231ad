import pickle
import re

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity, box

from histoview.outlines.classes import UnknownClassError, role_of
from histoview.outlines.misfit import likely_cause
from histoview.outlines.outline import Outline
from histoview.outlines.regions import tumor_boxes, tumour_region
from tests.support.outline_files import FakeFrame

TUMOR = Outline(box(0, 0, 10, 10), "Tumor")


@pytest.mark.parametrize(
    ("role", "kinds"),
    [
        ("tumor", ["_0", "_1", "Tumor", " TUMOUR ", "metastases", "Metastasis", "malignant", "tumor_region"]),
        (
            "benign",
            ["_2", "Exclusion", "normal", "Negative", "non-tumor", "No tumour", "cut-out", "tumor free"],
        ),
        (None, ["", "None", "0", "2", "Stroma", "tumor bed", "tumor?", "tumor-", "peritumoral", "Layer 1"]),
    ],
)
def test_usual_class_names(role, kinds):
    assert {kind: role_of(kind) for kind in kinds} == dict.fromkeys(kinds, role)


def test_the_mapping_wins_in_any_case():
    assert role_of("POSITIVE", {"Positive": "ignore"}) == "ignore"


def test_an_unknown_class_is_asked_about_and_then_mapped():
    outlines = [TUMOR, Outline(box(1, 1, 3, 3), "Stroma"), Outline(box(4, 4, 5, 5))]
    with pytest.raises(UnknownClassError, match=r"\(no class\), 'Stroma'") as caught:
        tumour_region(outlines)
    assert pickle.loads(pickle.dumps(caught.value)).classes == ("", "Stroma")
    assert tumour_region(outlines, {"stroma": "benign", "": "ignore"}).area == 96


def test_an_ungrouped_outline_is_a_cut_out_only_inside_tumour():
    assert tumour_region([TUMOR, Outline(box(1, 1, 3, 3), "None")]).area == 96
    with pytest.raises(UnknownClassError):
        tumour_region([TUMOR, Outline(box(9, 9, 13, 13), "None")])


def test_an_unclassified_outline_may_be_named_instead():
    assert tumour_region([Outline(box(0, 0, 3, 3), name="tumour")]).area == 9
    with pytest.raises(UnknownClassError):
        tumour_region([Outline(box(0, 0, 3, 3), "None", name="_0")])


def test_points_and_lines_mark_nothing():
    assert tumour_region([Outline(shapely.Point(1, 1), "odd")]).is_empty
    assert tumour_region([]).is_empty


def test_each_part_of_an_outline_nests_by_its_own_size():
    foci = Outline(shapely.MultiPolygon([box(1, 1, 2, 2), box(20, 20, 90, 90)]), "Tumor")
    assert tumour_region([foci, Outline(box(0, 0, 5, 5), "normal")]).area == 1 + 70**2


def test_boxes_take_no_notice_of_cut_outs():
    triangle = Outline(shapely.Polygon([(0, 0), (8, 0), (0, 8)]), "_0")
    assert tumor_boxes([triangle, Outline(box(1, 1, 2, 2), "_2")]).area == 64


@given(st.lists(st.tuples(*[st.integers(0, 12)] * 2, *[st.integers(1, 12)] * 2, st.booleans()), max_size=10))
def test_the_region_is_what_painting_the_largest_first_gives(boxes):
    canvas = np.zeros((24, 24), bool)
    for x, y, w, h, cut_out in sorted(boxes, key=lambda b: (-b[2] * b[3], b[4])):
        canvas[y : y + h, x : x + w] = not cut_out
    region = tumour_region(Outline(box(x, y, x + w, y + h), "_0", cut_out=cut) for x, y, w, h, cut in boxes)
    assert (shapely.contains_xy(region, *np.mgrid[:24, :24][::-1] + 0.5) == canvas).all()


LESION, TISSUE = box(4200, 6200, 4600, 6500), box(4000, 6000, 5000, 7000)


@pytest.mark.parametrize(
    ("drawn", "cause"),
    [
        (affinity.translate(LESION, -3000, -2000), r"offset to \(3000, 2000\)"),
        (affinity.translate(LESION, 3000, 2000), r"offset to \(0, 0\)"),
        (affinity.scale(LESION, 0.25, 0.25, origin=(0, 0)), "Scaled by 4, 100%"),
        (affinity.scale(LESION, 0.3, 0.3, origin=(0, 0)), "microns"),
        (box(6200, 4200, 6500, 4600), "swapped"),
        (box(90_000, 100, 90_500, 600), "beyond the slide.*another slide"),
    ],
)
def test_outlines_off_the_tissue_get_their_likely_cause(drawn, cause):
    frame = FakeFrame(bounds=(3000, 2000, 7000, 6000), mpp=(0.3, 0.3))
    said = likely_cause(drawn, lambda area: area.intersection(TISSUE).area / area.area, frame)
    assert re.search(cause, said)


def arc(first, last, kind="Tumor"):
    angles = np.radians(np.linspace(first, last, 90))
    return Outline(shapely.LineString(500 + 100 * np.column_stack([np.cos(angles), np.sin(angles)])), kind)


@pytest.mark.parametrize(
    ("strokes", "share"),
    [([(0, 360)], 1), ([(0, 350)], 1), ([(0, 400)], 1), ([(0, 270)], 0.91), ([(0, 115), (235, 120), (240, 355)], 1)],
)
def test_tumour_ringed_by_lines_that_do_not_quite_close_is_tumour(strokes, share):
    region = tumour_region([arc(*stroke) for stroke in strokes])
    assert region.area == pytest.approx(share * np.pi * 100**2, rel=0.01)


def test_rulers_and_margins_ring_nothing_but_a_ring_of_unknown_class_is_asked_about():
    rulers = [Outline(shapely.LineString(ends), "Tumor") for ends in ([(0, 0), (9, 0)], [(9, 0), (0, 1)])]
    assert tumour_region([*rulers, arc(0, 90), arc(0, 270, "Margin")]).is_empty
    with pytest.raises(UnknownClassError, match="Focus"):
        tumour_region([arc(0, 350, "Focus")])
    ringed_out = [Outline(box(0, 0, 1000, 1000), "Tumor"), arc(0, 350, "normal")]
    assert tumour_region(ringed_out).area == pytest.approx(1000**2 - np.pi * 100**2, rel=0.001)
