"""Two writers, a changed outline file, and what a sign-off vouches for."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.errors import HistoviewError
from histoview.outlines.limits import MAX_OUTLINES
from histoview.outlines.outline import Outline
from histoview.study.case import Drawing
from histoview.study.edits import store
from histoview.study.edits.merge import merge_lists
from histoview.study.reviews import Decision, Review, SignOff, read_review, save_review
from tests.support.edits import draw, drawn, init, loose, numbers, outline, outline_file, sign, square, tiny_slide


@pytest.fixture
def file(tmp_path, home):
    tiny_slide(tmp_path / "slides" / "a.tif")
    return outline_file(tmp_path / "slides" / "a.xml", 1, 2)


@pytest.fixture
def study(tmp_path, file):
    return init(tmp_path)


@pytest.fixture
def case(study):
    return study.case("a")


lists = st.lists(st.integers(0, 9), unique=True)


@given(lists, lists, lists, st.booleans())
def test_a_merge_keeps_what_either_added_and_drops_what_either_removed(base, mine, theirs, latest):
    merged = merge_lists(base, mine, theirs, int, latest=latest).items
    removed = set(base) - (set(mine) & set(theirs))
    assert sorted(merged) == sorted({*mine, *theirs} - removed)


def test_writers_at_the_same_moment_lose_nothing(case):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: draw(case, number), range(10, 30)))
    assert sorted(drawn(case)) == [1, 2, *range(10, 30)]


def test_an_outline_that_both_changed_is_kept_both_ways_and_they_are_told(case):
    base = case.drawing()
    merges = [case.save_drawing(replace(base, outlines=(base.outlines[0], outline(n))), base) for n in (20, 30)]
    assert (drawn(case), [bool(each.conflict) for each in merges]) == ([1, 20, 30], [False, True])


def test_a_second_sign_off_empties_nothing_and_covers_only_what_it_saw(case):
    stale = read_review(case)
    sign(case, 5)
    seen = replace(read_review(case).sign_off.seen, decisions="those of an empty review")
    merged = save_review(case, Review((), SignOff("", "second", seen=seen)), stale)
    review = read_review(case)
    assert (numbers(review.decisions), [each.who for each in review.sign_offs]) == ([5], ["first", "second"])
    assert not review.is_signed_off and "first has signed" in merged.conflict


def test_contrary_decisions_are_both_kept_and_named(case):
    save_review(case, Review((Decision(square(5), "tumor", "finding", "first"),)), Review())
    merged = save_review(case, Review((Decision(square(5), "benign", "finding", "second"),)), Review())
    assert [each.verdict for each in read_review(case).decisions] == ["tumor", "benign"]
    assert "first decided otherwise" in merged.conflict


@pytest.mark.parametrize("change", ["decision", "outline", "outline file", "offset", "resolution"])
def test_a_sign_off_is_outdated_by_any_change_to_what_was_seen(study, case, file, change):
    sign(case, 5)
    assert read_review(case).is_signed_off
    match change:
        case "decision":
            save_review(case, replace(read_review(case), decisions=()))
        case "outline":
            draw(case, 9)
        case "outline file":
            outline_file(file, 1, 3)
        case "offset":
            case = study.amend({"a": {"offset": (1, 1)}}).case("a")
        case "resolution":
            case.remember_mpp(0.5)
    assert read_review(case).sign_off.outdated


def test_a_sign_off_holds_again_when_all_is_as_it_was(case, file):
    sign(case, 5)
    imported = case.drawing()
    draw(case, 9)
    case.save_drawing(imported)
    file.write_text(file.read_text() + "\n")
    assert read_review(case).is_signed_off


def test_a_corrected_outline_file_and_a_new_offset_are_used_beside_the_edits(study, case, file):
    draw(case, 40)
    stamp = case.outlines_stamp()
    outline_file(file, 1, 3)
    assert (sorted(drawn(case)), case.outlines_were_seen) == ([1, 3, 40], False)
    assert case.outlines_stamp() != stamp and "has changed" in case.drawing().notes[0]
    assert drawn(study.amend({"a": {"offset": (10, 10)}}).case("a")) == [11, 13, 40]


def test_a_deleted_outline_stays_deleted_when_its_file_gains_another(case, file):
    before = case.drawing()
    case.save_drawing(replace(before, outlines=before.outlines[1:]), before)
    outline_file(file, 1, 2, 3)
    assert sorted(drawn(case)) == [2, 3]


def test_an_outline_changed_both_here_and_in_its_file_stops_the_work_until_the_user_chooses(case, file):
    before = case.drawing()
    case.save_drawing(replace(before, outlines=(before.outlines[0], outline(20))), before)
    outline_file(file, 1, 30)
    with pytest.raises(HistoviewError, match="choose which to keep"):
        case.drawing()
    shown = case.edits.drawing()
    assert (numbers(shown.outlines), numbers(shown.rival.outlines)) == ([1, 20], [1, 30])


def test_the_table_still_says_whether_edited_outlines_are_complete(study, case):
    draw(case, 9)
    assert (case.is_complete, study.amend({"a": {"exhaustive": False}}).case("a").is_complete) == (True, False)


def test_more_outlines_than_a_file_may_hold_are_saved_and_read(tmp_path, home):
    case = loose(tiny_slide(tmp_path / "a.tif"))
    case.save_drawing(Drawing((Outline(shapely.Point(1, 1)),) * MAX_OUTLINES + (outline(5),)))
    store._last_used.clear()
    assert len(case.drawing().outlines) == MAX_OUTLINES + 1


def test_old_versions_are_thinned_but_one_that_was_overruled_stays(case, monkeypatch):
    monkeypatch.setattr(store, "_MOST", 3)
    draw(case, 10)
    case.edits.outlines.keep_present()
    for number in range(11, 21):
        draw(case, number)
    sizes = [len(each.load().outlines) for each in case.edits.outlines.versions()]
    assert (sizes[0], sizes[-3:]) == (3, [11, 12, 13]) and len(sizes) <= 5
