"""Edits that the first release wrote, in a study and outside one."""

import os
import shutil

import pytest

from histoview.errors import HistoviewError
from histoview.study.edits import store
from histoview.study.reviews import read_review
from histoview.study.study import Study
from histoview.study.versions import earlier_versions
from tests.support.edits import draw, drawn, init, loose, numbers, outline_file, tiny_slide
from tests.support.format1 import FORMAT1


@pytest.fixture
def project(tmp_path, home):
    """`refined` was drawn on its own and then, differently, in the study. `apart` has unrelated outlines in each."""
    for source, target in (("loose", home / "data" / "slides"), ("project", tmp_path / "project")):
        shutil.copytree(FORMAT1 / "edits" / source, target, copy_function=shutil.copyfile)
    for path in (*home.rglob("*"), *(tmp_path / "project").rglob("*")):
        os.utime(path, (1e9, 1e9))
    return tmp_path / "project"


def check_edited(case):
    drawing, review = case.drawing(), read_review(case)
    added = drawing.outlines[1]
    assert (numbers(drawing.outlines), drawing.complete, case.given_mpp()) == ([0, 20], False, 0.5)
    assert (added.kind, added.name, added.measurements) == ("Stroma", "für", {"score": 0.5})
    assert [area.area for area in case.tissue_corrections()] == [64, 100]
    assert (numbers(review.decisions), review.sign_off.note, review.is_signed_off) == ([0], "seen", True)
    assert (review.decisions[0].who, review.sign_off.when) == ("first", "2026-03-02T10:30:00+00:00")


def test_a_studys_edits_open_whole_and_its_models_stay_current(project):
    case = Study.open(project / "study").case("edited")
    check_edited(case)
    check_edited(loose(project / "slides" / "edited.tif"))
    assert (case.outlines_stamp(), case.tissue_stamp()) == ("d976d354eac5ebed8fdb", "83c403495ffcad3ac476")


def test_a_loose_slides_edits_open_whole_and_join_a_study(project):
    path = project / "other" / "loose.tif"
    for opened in (
        lambda: loose(path),
        lambda: path.rename(project / "slides" / path.name) and init(project).case("loose"),
    ):
        case = opened()
        assert (drawn(case), case.is_complete, case.given_mpp()) == ([5], True, 0.25)
        assert (case.tissue_corrections()[0].area, read_review(case).is_signed_off) == (64, True)


@pytest.mark.parametrize("first_opened_elsewhere", [False, True])
def test_a_slide_with_edits_in_both_places_keeps_both(project, tmp_path, first_opened_elsewhere):
    if first_opened_elsewhere:
        assert drawn(loose(shutil.copy(project / "slides" / "refined.tif", tmp_path / "copy.tif"))) == [10, 40]
    study = Study.open(project / "study")
    refined, review = study.case("refined"), read_review(study.case("refined"))
    assert (sorted(drawn(study.case("apart"))), drawn(refined)) == ([0, 30], [12])
    assert refined.edits.outlines.overruled()
    assert [10, 40] in [
        numbers(each.fetch().outlines) for each in earlier_versions(refined) if each.kind.name == "outlines"
    ]
    assert [area.area for area in refined.tissue_corrections()] == [64, 100]
    assert (numbers(review.decisions), [each.note for each in review.sign_offs]) == ([10, 30], ["outside", "inside"])
    assert not review.is_signed_off  # neither signer saw both decisions


def test_a_read_only_study_shows_its_edits_and_is_left_as_it_is(project, monkeypatch):
    def refuse(path):
        raise HistoviewError(f"Could not write in {path.parent}: Read-only file system.")

    monkeypatch.setattr(store, "locked", refuse)
    study = Study.open(project / "study")
    check_edited(study.case("edited"))
    assert sorted(drawn(study.case("apart"))) == [0, 30]
    with pytest.raises(HistoviewError, match="Read-only"):
        draw(study.case("edited"), 9)
    assert not (study.folder / "edits" / "images").exists()


def test_they_follow_a_slide_that_is_renamed_before_the_study_is_first_opened(project):
    (project / "slides" / "edited.tif").rename(project / "slides" / "new name.tif")
    check_edited(init(project).case("new name"))


@pytest.mark.parametrize("update", [False, True])
def test_they_are_set_aside_if_the_image_was_replaced_before_the_study_is_first_opened(project, update, cli):
    path = project / "slides" / "edited.tif"
    original = path.read_bytes()
    tiny_slide(path, image=50)
    cli("init", project / "study", project / "slides", "--update", "--dry-run")
    case = (init(project) if update else Study.open(project / "study")).case("edited")
    assert (drawn(case), read_review(case).sign_off, case.given_mpp(), case.tissue_stamp()) == ([], None, None, None)
    assert len([each for each in earlier_versions(case) if each.is_set_aside]) == 5
    path.write_bytes(original)
    check_edited(case)


def test_later_changes_outdate_their_sign_offs_and_a_new_offset_is_used(project):
    study = Study.open(project / "study")
    assert read_review(study.case("signed")).is_signed_off
    outline_file(project / "outlines" / "signed.xml", 3)
    assert not read_review(study.case("signed")).is_signed_off
    shifted = study.amend({"edited": {"offset": (4, 4)}}).case("edited")
    assert (drawn(shifted), read_review(shifted).is_signed_off) == ([4, 20], False)


def test_outlines_edited_after_the_sign_off_outdate_it(project):
    os.utime(project / "study" / "edits" / "edited" / "outlines.geojson", (2e9, 2e9))
    assert read_review(Study.open(project / "study").case("edited")).sign_off.outdated


def test_an_outline_file_that_changed_under_their_edits_is_asked_about(project):
    outline_file(project / "outlines" / "edited.xml", 3)
    with pytest.raises(HistoviewError, match="choose which to keep"):
        Study.open(project / "study").case("edited").drawing()
