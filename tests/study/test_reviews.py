import csv

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.errors import HistoviewError
from histoview.outlines.cover import cover
from histoview.outlines.reading import read_outlines
from histoview.slides.grid import Grid
from histoview.study.confirmed import largest_mm, size_class
from histoview.study.reviews import Decision, Review, SignOff, corrections, covered_cells, read_review, save_review

GRID = Grid((0, 0), (100.0, 100.0), (3, 4))


def box(*bounds, verdict="tumor", origin="drawn"):
    return Decision(shapely.box(*bounds), verdict, origin)


def test_a_review_comes_back_as_it_was_and_leaves_the_outlines_alone(study):
    case, review = study.case("s01"), Review((box(0.123456789, 1, 50, 60),), SignOff("Für später\n=1"))
    stamp = case.outlines_stamp()
    save_review(case, review)
    assert (read_review(case), case.outlines_stamp(), case.is_edited) == (review, stamp, False)


def test_later_decisions_win_and_a_lesion_smaller_than_a_patch_still_counts(study):
    case = study.case("s01")
    decisions = (box(0, 0, 320, 100), box(100, 0, 200, 100, verdict="benign"), box(310, 210, 320, 220))
    save_review(case, Review(decisions))
    assert corrections(case, GRID, np.array([0, 1, 2, 3, 11])).tolist() == [1, 0, 1, -1, 1]


@given(st.integers(-300, 600), st.integers(-300, 600), st.integers(1, 400))
def test_covered_cells_agree_with_the_whole_grid(x, y, radius):
    area, shares = shapely.Point(x, y).buffer(radius), np.zeros(12)
    cells, its = covered_cells(area, GRID)
    shares[cells] = its
    assert shares == pytest.approx(cover(area, GRID.origin, GRID.step, GRID.shape).ravel())


@pytest.mark.parametrize(
    "text", ["{", '{"format": 2}', '{"decisions": [{"geometry": "x", "verdict": "tumor", "origin": "mark"}]}']
)
def test_a_damaged_review_is_named(study, text):
    case = study.case("s01")
    save_review(case, Review())
    (path,) = (case.edits.folder / "review").glob("*.jsonl")
    path.write_text(f"{path.read_text().splitlines()[0]}\n{text}")
    with pytest.raises(HistoviewError, match="review of s01"):
        read_review(case)


def test_the_limits_of_the_classes():
    assert [size_class(mm)[:5] for mm in (0.2, 0.201, 2, 2.001)] == ["isola", "micro", "micro", "macro"]


def test_touching_lesions_are_measured_as_one_and_marks_not_at_all():
    halves = [box(0, 0, 1500, 1), box(1500, 0, 3000, 1), box(0, 0, 9000, 9000, origin="mark")]
    assert largest_mm(halves, shapely.Polygon(), (1, 1)) == pytest.approx(3)
    cut = [*halves, box(1000, -1, 3000, 2, verdict="benign")]
    assert largest_mm(cut, shapely.Polygon(), (1, 1)) == pytest.approx(1)


def test_the_command_exports_a_table_and_outlines(study, cli, tmp_path):
    decisions = (box(0, 0, 300, 400), box(5, 5, 9, 9, verdict="benign", origin="finding"))
    save_review(study.case("s01"), Review(decisions, SignOff("=cmd()", "ann", lymph_node=True)))
    assert cli("export", "reviews", study.folder, tmp_path / "out.csv", "--json").json["slides"] == 1
    drawn, rejected, signed = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (drawn["diameter_mm"], drawn["class"], rejected["class"]) == ("0.5", "micrometastasis", "")
    assert (signed["decision"], signed["who"], signed["note"]) == ("signed off", "ann", "'=cmd()")
    outlines = read_outlines(tmp_path / "out-outlines" / "s01.geojson").outlines
    assert [(each.kind, each.geometry.area) for each in outlines] == [("Tumor", 120_000), ("Benign", 16)]
    (tmp_path / "labels.csv").write_text("slide,label\n")
    assert "not made by histoview" in cli("export", "reviews", study.folder, tmp_path / "labels.csv").err


def test_the_export_has_every_sign_off_and_only_the_last_counts(study, cli, tmp_path):
    signed = [SignOff("", "ann", conclusion="No tumour"), SignOff("", "bob", conclusion="Tumour present")]
    save_review(study.case("s01"), Review.of((), signed))
    cli("export", "reviews", study.folder, tmp_path / "out.csv")
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [(row["decision"], row["who"], row["conclusion"]) for row in rows] == [
        ("earlier sign-off", "ann", "No tumour"),
        ("signed off", "bob", "Tumour present"),
    ]
