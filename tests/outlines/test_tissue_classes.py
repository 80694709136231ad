import pytest
import shapely

from histoview.outlines.outline import Outline
from histoview.outlines.tissue_classes import class_key, class_regions, lacks_classes


def square(side, kind, at=0, **fields):
    return Outline(shapely.box(at, at, at + side, at + side), kind, **fields)


def areas(outlines, mapping=None):
    return {name: region.area for name, region in class_regions(outlines, mapping or {}).items()}


@pytest.mark.parametrize(
    "spellings",
    [("Tumor", "tumour", "TUMOURS", "Tumor area"), ("Immune cells", "immune_cell"), ("Haemorrhage", "hemorrhage")],
)
def test_spellings_of_a_class_are_one_class(spellings):
    assert areas([square(10, name, 20 * at) for at, name in enumerate(spellings)]) == {
        spellings[0]: 100 * len(spellings)
    }


def test_classes_that_differ_stay_apart():
    names = ("Tumor", "Metastasis", "Tumor stroma", "Gleason 3", "Gleason 4", "Gleason 3-4", "Gleason 34", "ER+", "ER-")
    assert len(set(map(class_key, names))) == len(names)


def test_the_innermost_outline_decides_whatever_the_order():
    nested = [square(100, "Stroma"), square(50, "Tumor", 10), square(20, "Necrosis", 20), square(5, "Tumor", 25)]
    assert areas(nested) == areas(nested[::-1]) == {"Stroma": 7500, "Tumor": 2125, "Necrosis": 375}


@pytest.mark.parametrize("hole", [{"kind": "Tumor", "cut_out": True}, {"kind": "Exclusion"}, {"kind": "_2"}])
def test_a_cut_out_is_of_no_class(hole):
    assert areas([square(10, "Tumor"), square(4, at=2, **hole)]) == {"Tumor": 84}


@pytest.mark.parametrize("kind", ["Ink", "", "Ignore*", "Predicted stroma"])
def test_outlines_that_are_ignored_unclassified_or_a_models_own_do_nothing(kind):
    assert areas([square(10, "Tumor"), square(4, kind, 2)], {"ink": "ignore"}) == {"Tumor": 100}
    assert lacks_classes([square(4, kind)], {"ink": "ignore"}) == (kind in ("", "Predicted stroma"))


def test_a_role_for_the_detector_merges_no_classes():
    outlines = [square(10, "Stroma"), square(10, "Normal", 20), square(10, "Predicted tumor", 40)]
    found = areas(outlines, {"Stroma": "benign", "Predicted tumor": "tumor"})
    assert found == {"Stroma": 100, "Normal": 100, "tumor": 100}


def test_a_ring_drawn_as_a_line_counts_and_a_point_does_not():
    ring = Outline(shapely.LineString([(0, 0), (10, 0), (10, 10), (0, 10), (0, 1)]), "Gland")
    assert areas([ring, Outline(shapely.Point(50, 50), "Mitosis")]) == {"Gland": 100}
