import numpy as np
import pytest
import shapely

import histoview as hv
from histoview.slides.grid import Grid
from histoview.study.reviews import Decision, Review
from tests.support.results import stained_half, write_findings, write_fine_result
from tests.support.slides import write_slide

GRID = Grid.covering((0, 0, 2048, 1536), (256.0, 256.0))
PATCH_MM2 = 0.128**2


@pytest.fixture
def slide(tmp_path, home):
    return write_slide(tmp_path / "a.tif", stained_half(), 0.5)


def patches(measured):
    return pytest.approx(tuple(np.divide(list(vars(measured).values())[:3], PATCH_MM2)), rel=0.03, abs=1e-6)


def test_a_detectors_percentage_is_of_the_tissue_and_follows_the_review(slide, tmp_path):
    result = hv.read_result(write_findings(tmp_path / "out", slide, {9: 0.99, 10: 0.9, 33: 0.8, 3: np.nan}, GRID), "a")
    first = result.findings[0].geometry

    def after(*decisions, region=None):
        return hv.tumor_percentage(result, region, review=Review(tuple(Decision(*each) for each in decisions)))

    assert patches(after()) == (3, 23, 1)
    assert patches(after((first, "benign", "finding"))) == (1, 23, 1)
    assert patches(after((first, "tumor", "finding"))) == (3, 23, 1)
    assert patches(after((shapely.box(256, 256, 384, 512), "tumor", "drawn"))) == (1.5, 23, 1), "redrawn"
    assert patches(after((shapely.box(512, 768, 2000, 1024), "tumor", "drawn"))) == (5, 23, 1), "partly on glass"
    assert after(region=shapely.box(0, 256, 512, 512)).percent == pytest.approx(50)
    assert after(region=shapely.box(1500, 0, 9000, 500)).percent is None
    assert after(region=shapely.Point(5, 5)).percent is None


def test_a_segmenters_percentage_is_that_of_its_tumor_class_across_blocks(slide, tmp_path):
    chances = np.zeros((2, 768, 1024))
    chances[0, :, :640] = 0.4
    chances[1, 384:640, 384:640] = 0.6
    folder = write_fine_result(tmp_path / "out", slide, chances, ("Stroma", "Tumour"), step=2.0)
    result = hv.read_result(folder, "a")
    assert hv.tumor_percentage(result).percent == pytest.approx(100 * 4 / 30)
    review = Review((Decision(shapely.box(0, 0, 1024, 1024), "benign", "mark"),))
    assert hv.tumor_percentage(result, review=review).percent == pytest.approx(100 * 3 / 30)
    assert hv.tumor_percentage(result, shapely.box(768, 0, 2048, 1536)).percent == pytest.approx(100 * 4 / 12)
    write_fine_result(folder, slide, chances, ("Stroma", "Fat"), step=2.0)
    with pytest.raises(hv.HistoviewError, match="no map of tumour"):
        hv.tumor_percentage(hv.read_result(folder, "a"))


def test_the_report_gives_it_after_review_and_not_for_a_slide_that_cannot_be_assessed(slide, tmp_path):
    folder = write_findings(tmp_path / "out", slide, {9: 0.99, 10: 0.9, 33: 0.8}, GRID)
    result = hv.read_result(folder, "a")
    review = Review((Decision(result.findings[0].geometry, "benign", "finding"),))
    page = hv.report_slide(folder, "a", tmp_path / "a.html", review).read_text()
    assert hv.tumor_percentage(result, review=review).text in page and "with 1 finding undecided" in page
    write_findings(folder, slide, {9: 0.01}, GRID, unfamiliar=True)
    assert "Tumour percentage" not in hv.report_slide(folder, "a", tmp_path / "b.html").read_text()
