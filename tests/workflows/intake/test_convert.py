import pytest

from histoview.outlines.outline import OutlineError
from histoview.outlines.reading import read_outlines
from histoview.workflows.intake.convert import convert
from histoview.workflows.intake.info import slide_info
from tests.support.cohort import planted_slide
from tests.support.outline_files import asap, square


def test_every_class_is_kept_and_only_known_ones_count(tmp_path):
    drawn = {"_0": square(0, 0, 10), "Stroma": square(1, 1, 3), "None": square(5, 5, 2)}
    (tmp_path / "a.xml").write_text(asap(*drawn.items(), ("None", square(50, 50, 2))))
    done = convert(tmp_path / "a.xml", tmp_path / "a.geojson")
    assert (done.outlines, done.tumor_area_px, done.unknown_classes) == (4, 96, ("None", "Stroma"))
    assert read_outlines(tmp_path / "a.geojson").outlines == read_outlines(tmp_path / "a.xml").outlines


@pytest.mark.parametrize(("out", "cause"), [("a.xml", "overwrite"), ("a.txt", "must end in")])
def test_a_bad_destination_loses_nothing(tmp_path, out, cause):
    (tmp_path / "a.xml").write_text(text := asap(("_0", square(0, 0, 10))))
    with pytest.raises(OutlineError, match=cause):
        convert(tmp_path / "a.xml", tmp_path / out)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_remembered_resolution_places_the_outlines(home, tmp_path):
    slide = planted_slide(tmp_path / "a.tif")
    points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in square(0, 0, 10_000))
    ring = f'<annotation type="freehand"><pointlist>{points}</pointlist></annotation>'
    (tmp_path / "a.ndpa").write_text(
        f"<annotations><ndpviewstate><title>tumor</title>{ring}</ndpviewstate></annotations>"
    )
    slide_info(slide, remember_mpp=0.5)
    assert convert(tmp_path / "a.ndpa", tmp_path / "a.geojson", slide).tumor_area_px == pytest.approx(20 * 20)
