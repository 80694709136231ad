import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.outlines.cover import cover
from histoview.outlines.geometry import filled
from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.reading import read_outlines
from histoview.outlines.regions import tumour_region
from histoview.outlines.writing import write_outlines
from tests.support import outline_files as files
from tests.support.outline_files import NESTED, NESTED_AREA, FakeFrame, feature, square

BOW_TIE = [(0, 0), (10, 10), (10, 0), (0, 10)]
SCANNED = FakeFrame(bounds=(3000, 2000, 7000, 6000))


@pytest.fixture
def read(tmp_path):
    def read_text(text, *arguments):
        (tmp_path / "drawn").write_text(text, encoding="utf-8")
        return read_outlines(tmp_path / "drawn", *arguments)

    return read_text


@pytest.mark.parametrize("form", NESTED)
def test_a_hole_is_not_tumour_and_an_island_in_it_is(read, form):
    found = read(NESTED[form], FakeFrame())
    region = tumour_region(found.outlines)
    assert form in found.format.lower()
    assert region.area == NESTED_AREA
    assert cover(region, (1000, 1400), (100, 100), (1, 10)).tolist() == [[1, 1, 0, 0, 1, 0, 0, 1, 1, 0]]


def test_geojson_counts_from_the_scanned_area(read, tmp_path):
    outlines = read(files.geojson(feature("Tumor", [square(10, 20, 5)])), SCANNED).outlines
    assert outlines[0].geometry.bounds == (3010, 2020, 3015, 2025)
    for name in ("out.geojson", "out.xml"):
        write_outlines(tmp_path / name, outlines, SCANNED)
        assert read_outlines(tmp_path / name, SCANNED).outlines[0].geometry == outlines[0].geometry
    assert read_outlines(tmp_path / "out.geojson").outlines[0].geometry.bounds == (10, 20, 15, 25)


@pytest.mark.parametrize(
    ("form", "offset", "corner"),
    [
        ("halo", None, (4000, 3000)),
        ("halo", (0, 0), (1000, 1000)),
        ("imagescope", None, (1000, 1000)),
        ("asap", (5, -7), (1005, 993)),
    ],
)
def test_halo_is_shifted_by_the_bounds_and_any_offset_can_be_set(read, form, offset, corner):
    assert tumour_region(read(NESTED[form], SCANNED, offset).outlines).bounds[:2] == corner


def test_a_bow_tie_keeps_both_lobes_and_a_stub_is_noted(read):
    found = read(files.asap(("_0", BOW_TIE), ("_0", [(0, 0), (5, 5)])))
    assert [outline.geometry.area for outline in found.outlines] == [50]
    assert "under three points" in found.notes[0]


def test_exports_are_valid_and_closed(tmp_path):
    write_outlines(tmp_path / "a.geojson", [Outline(shapely.Polygon(BOW_TIE), "Tumor"), Outline(shapely.Polygon())])
    [written] = json.loads((tmp_path / "a.geojson").read_text())["features"]
    shape = shapely.geometry.shape(written["geometry"])
    assert shape.is_valid and shape.area == 50
    assert all(ring[0] == ring[-1] for part in written["geometry"]["coordinates"] for ring in part)


@given(
    st.lists(st.tuples(*[st.integers(0, 10**6).map(lambda n: n / 7)] * 2), min_size=3, max_size=8),
    st.text(),
    st.booleans(),
)
def test_geojson_loses_nothing(tmp_path_factory, ring, text, cut_out):
    outline = Outline(filled(np.array(ring)), text, text[::-1], cut_out, {"score": 0.25})
    path = tmp_path_factory.getbasetemp() / "lossless.geojson"
    write_outlines(path, [outline])
    assert read_outlines(path).outlines == (() if outline.geometry.is_empty else (outline,))


def test_other_programs_do_not_see_a_cut_out_as_tumour(tmp_path):
    write_outlines(tmp_path / "a.geojson", [Outline(shapely.box(0, 0, 1, 1), "Tumor", cut_out=True)])
    [written] = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert written["properties"]["classification"]["name"] == "Exclusion"


def test_asap_export_keeps_holes_and_declares_its_groups(read, tmp_path):
    odd = Outline(shapely.Point(1, 2), '<b>&"\x01')
    write_outlines(tmp_path / "a.xml", [*read(NESTED["geojson"]).outlines, odd])
    root = ElementTree.parse(tmp_path / "a.xml")
    assert {a.get("PartOfGroup") for a in root.iter("Annotation")} == {g.get("Name") for g in root.iter("Group")}
    assert tumour_region(read_outlines(tmp_path / "a.xml").outlines).area == NESTED_AREA


def test_asap_vertices_follow_their_order_and_may_have_decimal_commas(read):
    lines = files.asap(("_0", [(0, 0), ("2,5", 0), ("2,5", 4), (0, 4)])).splitlines()
    lines[5], lines[6] = lines[6], lines[5]
    assert read("\n".join(lines)).outlines[0].geometry.area == 10


def test_an_asap_spline_is_a_curve_through_its_points(read):
    circle = [(100 * math.cos(k * math.pi / 4), 100 * math.sin(k * math.pi / 4)) for k in range(8)]
    curve = read(files.asap(("_0", circle, "Spline"))).outlines[0].geometry
    assert curve.area == pytest.approx(math.pi * 100**2, rel=0.02)
    assert shapely.distance(curve.exterior, shapely.points(circle)).max() < 1e-6


def test_qupath_children_derived_classes_and_old_measurements(read):
    child = feature("", [square(0, 0, 2)], classification={"names": ["Tumor", "Positive"]})
    parent = feature("Tumor", [square(0, 0, 9)], childObjects=[child], measurements=[{"name": "a", "value": 2}])
    first, second = read(json.dumps([parent])).outlines
    assert (first.measurements, second.kind) == ({"a": 2}, "Tumor: Positive")


def test_a_negative_region_is_a_hole_in_its_own_layer_only(read):
    drawing = {
        "Tumor": [("Rectangle", [(0, 0), (100, 100)])],
        "Tissue": [("Polygon", square(0, 0, 500)), ("Polygon", square(10, 10, 20), 'NegativeROA="1"')],
        "Spare": [("Polygon", square(50, 50, 10), 'NegativeROA="1"')],
    }
    assert tumour_region(read(files.layers("V", drawing)).outlines, {"Tissue": "ignore"}).area == 100**2 - 10**2


def test_imagescope_joins_strokes_and_takes_a_class_from_the_text(read):
    strokes = [(0, [(0, 0), (900, 0), (900, 900)]), (0, [(0, 0), (0, 900), (900, 900)])]
    found = read(files.layers("Vertex", {"": [*strokes, (2, [(0, 0), (200, 100)], 'Text="Tumour"')]}))
    areas = {outline.kind: outline.geometry.area for outline in found.outlines}
    assert areas == pytest.approx({"Layer 1": 900**2, "Tumour": math.pi * 100 * 50}, rel=1e-3)
    assert (len(found.outlines), found.notes) == (2, ())


def test_ndpa_is_placed_by_its_slide(read):
    text = files.ndpa(("Tumor", "circle", "<x>1000000</x><y>-500000</y><radius>50000</radius>"))
    offsets = {"hamamatsu.XOffsetFromSlideCentre": "900000", "hamamatsu.YOffsetFromSlideCentre": "-100000"}
    [circle] = read(text, FakeFrame(mpp=(0.5, 0.25), properties=offsets)).outlines
    assert circle.geometry.bounds == pytest.approx((5100, 2200, 5300, 2600))
    with pytest.raises(OutlineError, match="needs its slide"):
        read(text)


PUBLIC = {
    "asap/CMU-1_segmentation.xml": (4, 0, {"malignant", "benign"}),
    "asap/asap-dot.xml": (0, 1, {"None"}),
    "asap/asap-pointset.xml": (0, 1, {"None"}),
    "asap/asap-polygon.xml": (1, 0, {"None"}),
    "asap/patient_004_node_4.xml": (3, 0, {"Tumor"}),
    "halo/dlup-HaloMultilayerTest.annotations": (
        13,
        10,
        {"TP1", *(f"Layer {n} voor Rolf" for n in (1, 2, 3))},
    ),
    "imagescope/histoqc-TCGA-EJ-5518-01Z-00-DX1.xml": (4, 0, {"Layer 1", "Layer 3", "Layer 4"}),
    "ndpa/lazyslide-annotations_mixed.ndpa": (1, 2, {"Tumor", "Margin", "Review here"}),
    "qupath/dlup-qupath05.geojson": (3, 0, {""}),
    "qupath/luna-test_cell_detections.geojson": (2, 0, {"Other"}),
    "qupath/wsidicom-qupath-polygon-cell-classified.json": (4, 0, {"Cell", "Nucleus"}),
    **{f"qupath/qupath-{tool}.json": (1, 0, {""}) for tool in ("brush", "ellipse", "polygon", "rectangle", "wand")},
    **{f"qupath/qupath-{tool}.json": (0, 1, {""}) for tool in ("line", "multipoint", "point", "polyline")},
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files(shared, name):
    path = shared / "annotations" / name
    outlines = read_outlines(path, FakeFrame()).outlines
    areas = sum(outline.has_area for outline in outlines)
    assert (areas, len(outlines) - areas, {outline.kind for outline in outlines}) == PUBLIC[name]
    if name.startswith("qupath"):
        data = json.loads(path.read_bytes())
        features = data if isinstance(data, list) else data.get("features", [data])
        assert [o.geometry for o in outlines] == [shapely.geometry.shape(f["geometry"]) for f in features]


def test_areas_agree_with_those_that_imagescope_wrote(shared):
    [path] = (shared / "annotations/imagescope").iterdir()
    stated = [float(region.get("Area")) for region in ElementTree.parse(path).iter("Region")]
    assert [outline.geometry.area for outline in read_outlines(path).outlines] == pytest.approx(stated, rel=0.005)
