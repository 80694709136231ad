"""Edits belong to an image, and there is one set of them however it is opened."""

import os
import shutil

import pytest
import shapely

from histoview.errors import HistoviewError
from histoview.study.confirmed import known_tumor
from histoview.study.edits.kinds import OUTLINES, Drawing
from histoview.study.reviews import read_review
from histoview.study.study import Study
from histoview.study.versions import earlier_versions
from histoview.workflows.patching.partition import partition_study
from tests.support.cohort import make_study, planted_slide
from tests.support.edits import (
    correct_tissue,
    draw,
    drawn,
    init,
    loose,
    numbers,
    outline,
    outline_file,
    sign,
    square,
    tiny_slide,
)
from tests.support.slides import texture, write_slide


@pytest.fixture
def project(tmp_path, home):
    return tmp_path / "project"


@pytest.fixture
def slide(project):
    return tiny_slide(project / "slides" / "a.tif")


def edit_everything(case):
    draw(case, 1)
    correct_tissue(case, square(2), shapely.Polygon())
    case.remember_mpp(0.5)
    sign(case, 3)


def everything(case):
    review = read_review(case)
    added = case.tissue_corrections()[0].area
    return drawn(case), added, case.given_mpp(), numbers(review.decisions), review.is_signed_off


EDITED, BARE = ([1], 64, 0.5, [3], True), ([], 0, None, [], False)


def test_everything_made_before_init_is_in_the_study_and_travels_with_it(project, slide, home, tmp_path):
    edit_everything(loose(slide))
    init(project)
    shutil.rmtree(home)
    moved = project.rename(tmp_path / "moved")
    assert everything(loose(moved / "slides" / "a.tif")) == everything(Study.open(moved / "study").case("a")) == EDITED


def test_a_slide_opened_on_its_own_is_edited_in_its_study(project, slide, home, tmp_path):
    init(project, "../far/away/from/study")
    edit_everything(loose(shutil.copy(slide, tmp_path / "copy.tif")))
    shutil.rmtree(home)
    assert everything(Study.open(tmp_path / "far/away/from/study").case("a")) == EDITED


def test_a_slide_opened_on_its_own_has_its_studys_outline_file_and_offset(project, slide):
    study = init(project).amend({"a": {"outlines": outline_file(project / "elsewhere.xml", 5), "offset": (2, 2)}})
    sign(loose(slide))
    assert (drawn(loose(slide)), read_review(study.case("a")).is_signed_off) == ([7], True)


def test_what_was_made_while_the_study_was_away_is_merged_in(project, slide, tmp_path):
    draw(loose(slide), 1, 2)
    case = init(project).case("a")
    case.save_drawing(Drawing(case.drawing().outlines[1:]))
    away = (project / "study").rename(tmp_path / "away")
    (away / "study.toml").rename(away / "unplugged")
    draw(loose(slide), 3)
    (away / "unplugged").rename(away / "study.toml")
    assert drawn(Study.open(away.rename(project / "study")).case("a")) == [2, 3]


def test_edits_follow_a_slide_that_is_renamed_or_given_another_header(project, slide):
    edit_everything(init(project).case("a"))
    slide.unlink()
    renamed = tiny_slide(project / "slides" / "b.tif", description="de-identified")
    assert everything(loose(renamed)) == everything(init(project).case("b")) == EDITED


@pytest.mark.parametrize("opened", ["loose", "study", "updated study"])
def test_another_image_under_the_name_sets_everything_aside_until_the_first_is_back(project, slide, opened):
    def case():
        if opened == "loose":
            return loose(slide)
        return (init(project) if opened == "updated study" else Study.open(project / "study")).case("a")

    if opened != "loose":
        init(project)
    edit_everything(case())
    tiny_slide(slide, image=1)
    assert everything(case()) == BARE
    set_aside = [each for each in earlier_versions(case()) if each.is_set_aside]
    assert sorted(each.kind.name for each in set_aside) == ["outlines", "resolution", "review", "tissue"]
    assert [numbers(each.fetch().outlines) for each in set_aside if each.kind is OUTLINES] == [[1]]
    tiny_slide(slide, image=0)
    assert everything(case()) == EDITED


@pytest.mark.parametrize("update", [False, True])
def test_an_outline_file_is_not_trained_with_a_rescan(own_cohort, tmp_path, cli, update):
    study = make_study(tmp_path / "study", own_cohort)
    planted_slide(own_cohort / "slides" / "s01.tif", (6, 6, 4, 4), seed=99)
    if update:
        assert (
            "set aside: s01" in cli("init", study.folder, own_cohort / "slides", "--update", "--json").json["notes"][-1]
        )

    def counts():
        now = Study.open(study.folder)
        return partition_study(now, [now.case("s01")]).counts()

    assert (counts()["A"], counts()["B"]) == (0, 0)
    told = cli("partition", study.folder)
    assert "set aside: s01" in " ".join((told.out + told.err).split())
    assert cli("amend", study.folder, "s01", "--outlines-checked").code == 0
    assert counts()["A"] == 36


def test_a_rescan_takes_an_outline_file_that_was_made_anew(project, slide):
    file = outline_file(project / "slides" / "a.xml", 1)
    assert drawn(loose(slide)) == [1]
    tiny_slide(slide, image=1)
    assert drawn(loose(slide)) == drawn(init(project).case("a")) == []
    outline_file(file, 2)
    assert drawn(loose(slide)) == drawn(init(project).case("a")) == [2]


def test_a_copied_project_reads_and_writes_its_own_edits_even_before_it_is_opened(project, slide, tmp_path):
    draw(init(project).case("a"), 1)
    copy = shutil.copytree(project, tmp_path / "copy")
    draw(loose(copy / "slides" / "a.tif"), 2)
    draw(loose(slide), 3)
    assert [drawn(Study.open(each / "study").case("a")) for each in (project, copy)] == [[1, 3], [1, 2]]


def test_a_second_study_starts_with_the_first_ones_edits_and_then_keeps_its_own(project, slide):
    first = init(project).case("a")
    edit_everything(first)
    second = init(project, "second").case("a")
    assert everything(second) == EDITED
    draw(first, 4)
    assert (drawn(first), drawn(second), drawn(loose(slide))) == ([1, 4], [1], [1, 4])
    draw(second, 5)
    assert (drawn(first), drawn(loose(slide))) == ([1, 4], [1, 5])


def test_a_slide_of_a_read_only_study_can_be_edited_on_its_own(project, slide, monkeypatch):
    case = init(project).case("a")
    draw(case, 1)
    before = sorted((project / "study").rglob("*"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, _: not str(path).startswith(str(project)))
        draw(loose(slide), 2)
        assert (drawn(loose(slide)), sorted((project / "study").rglob("*"))) == ([1, 2], before)
    assert drawn(case) == [1, 2]


def test_a_missing_slide_keeps_its_edits_in_its_study(project, slide):
    case = init(project).case("a")
    edit_everything(case)
    slide.unlink()
    assert everything(case) == EDITED
    with pytest.raises(HistoviewError, match=r"a\.tif"):
        case.open()


@pytest.mark.parametrize("in_study", [False, True])
@pytest.mark.parametrize("mpp", [0.5, None])
def test_what_is_restored_onto_a_rescan_is_scaled_to_it(project, slide, in_study, mpp):
    outline_file(slide.with_suffix(".geojson"), 5)
    case = init(project).case("a") if in_study else loose(slide)
    draw(case, 10)
    sign(case, 20)
    correct_tissue(case, square(30), shapely.Polygon())
    write_slide(slide, texture(128, 128, 1), mpp, downsamples=(1,), tile=64)
    versions = earlier_versions(init(project).case("a") if in_study else loose(slide))
    assert all("scaled by 2" in each.summary for each in versions)
    *edits, file = versions
    restored = {each.kind.name: each.fetch() for each in edits}
    assert [each.geometry.bounds for each in restored["outlines"].outlines] == [(10, 10, 26, 26), (20, 20, 36, 36)]
    assert (numbers(restored["review"].decisions), numbers(restored["tissue"])) == ([40], [60])
    assert (numbers(file.fetch().outlines), drawn(loose(slide))) == ([10], [])


def test_outlines_restored_from_another_image_must_lie_on_tissue(own_cohort, tmp_path):
    study = make_study(tmp_path / "study", own_cohort)
    study.case("s01").save_drawing(Drawing((outline(0),)))
    partition_study(study, [study.case("s01")])
    planted_slide(own_cohort / "slides" / "s01.tif", (6, 6, 4, 4), seed=99)
    case = study.case("s01")
    case.save_drawing(Drawing(earlier_versions(case)[0].fetch().outlines))
    with pytest.raises(HistoviewError, match="outlined on s01 lies on tissue"):
        partition_study(study, [case])


def test_a_slide_on_its_own_measures_the_tumour_that_its_study_knows(project, slide):
    study = init(project).set(classes={"Zone 1": "tumor"})
    study.case("a").save_drawing(Drawing((outline(0), outline(10, "Zone 1"), outline(20, "Zone 2"))))
    case = loose(slide).pinned()
    assert known_tumor(case.drawing().outlines, case.classes).equals(square(0) | square(10))
