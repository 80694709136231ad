import shutil

import pytest

from histoview.errors import HistoviewError
from histoview.study.study import Study
from histoview.workflows.intake.create import create_study, plan_study
from tests.support.cohort import make_study, planted_slide


@pytest.fixture
def study(own_cohort):
    return make_study(own_cohort / "study", own_cohort)


@pytest.fixture
def update(cli, study):
    """Gives what the command gave, with its `changes` as (slide, what) and the study's `records` afterwards."""

    def run(*words):
        done = cli("init", study.folder, *words, "--update", "--json")
        done.changes = [(change["slide"], change["what"]) for change in done.json.get("changes", ())]
        done.records = {record.name: record for record in Study.open(study.folder).settings.slides}
        return done

    return run


def test_amendments_outlast_an_update_until_the_table_agrees(cli, study, own_cohort, update):
    table = own_cohort / "labels.csv"
    cli("amend", study.folder, "s01", "--label", "normal", "--split", "test")
    cli("amend", study.folder, "s02", "--label", "")
    done = update(own_cohort / "slides", "--labels", table)
    assert (done.records["s01"].label, done.records["s01"].split, done.records["s02"].label) == ("normal", "test", None)
    assert "s01 (label normal, not tumor)" in done.err and "No slide changes." in done.err
    for label in ("normal", "tumor"):
        table.write_text(f"slide,label\ns01,{label}\n")
        assert update("--labels", table).records["s01"].label == label


def test_it_says_what_will_change_and_a_dry_run_changes_nothing(study, own_cohort, update):
    (own_cohort / "labels.csv").write_text("slide,label\ns01,normal\ns15,tumor\n")
    planted_slide(own_cohort / "slides/s15.tif", seed=15)
    done = update(own_cohort / "slides", "--labels", own_cohort / "labels.csv", "--dry-run")
    assert "Changed label: s01 from tumor to normal." in done.err and "Added: s15." in done.err
    assert Study.open(study.folder) == study


def test_a_second_batch_is_added_and_the_first_stays(study, tmp_path, update):
    planted_slide(tmp_path / "batch/t01.tif", seed=21)
    (tmp_path / "batch.csv").write_text("slide,label,patient\nt01,Tumor,Patient-11\n")
    done = update(tmp_path / "batch", "--labels", tmp_path / "batch.csv")
    *first, new = done.records.values()
    assert (tuple(first), done.changes) == (study.settings.slides, [("t01", "added")])
    assert (new.label, new.patient, new.split) == ("tumor", "patient11", "test")


def test_a_batch_cannot_take_the_name_of_a_slide_that_is_still_there(study, tmp_path):
    planted_slide(tmp_path / "batch/s01.tif", seed=21)
    with pytest.raises(HistoviewError, match="two images of one name"):
        plan_study(tmp_path / "batch", updating=study)


def test_slides_are_dropped_only_when_told_to(own_cohort, update):
    (own_cohort / "slides/s02.tif").unlink()
    done = update(own_cohort / "slides")
    assert (done.changes, [problem["status"] for problem in done.json["problems"]]) == ([], ["missing"])
    assert update(own_cohort / "slides", "--prune").changes == [("s02", "dropped")]
    done = update("--drop", "s04")
    assert (done.changes, len(done.records)) == ([("s04", "dropped")], 12)


def test_a_renamed_slide_is_the_same_slide(study, own_cohort, update):
    before = study.amend({"s11": {"site": "node"}}).case("s11").record
    path = (own_cohort / "slides/s11.tif").rename(own_cohort / "slides/new.tif")
    with path.open("ab") as file:
        file.write(b"another header")
    done = update(own_cohort / "slides")
    after = done.records["new"]
    assert done.changes == [("new", "renamed")]
    assert after == before.model_copy(update={"name": "new", "path": path, "identity": after.identity})


def test_slides_whose_names_were_swapped_keep_their_own_records(own_cohort, update):
    first, second, spare = (own_cohort / f"slides/{name}.tif" for name in ("s02", "s12", "spare"))
    for old, new in ((first, spare), (second, first), (spare, second)):
        old.rename(new)
    records = update().records
    assert [(records[n].patient, records[n].split) for n in ("s02", "s12")] == [
        ("patient12", "test"),
        ("patient2", "train"),
    ]


def test_a_replaced_image_is_reported_and_loses_what_was_true_of_the_old_one(study, own_cohort, update):
    study.amend({"s01": {"offset": (5, 5), "outlines_checked": True, "site": "node"}})
    planted_slide(own_cohort / "slides/s01.tif", seed=99)
    done = update()
    record = done.records["s01"]
    assert done.changes == [("s01", "replaced")] and "Replaced by another image" in done.err
    assert (record.offset, record.outlines_checked, record.site) == (None, False, "node")


@pytest.mark.parametrize("in_the_window", [False, True])
def test_the_resolution_that_is_stored_is_the_one_used(cli, study, own_cohort, update, in_the_window):
    if in_the_window:
        study.case("s01").remember_mpp(0.5)
    else:
        cli("amend", study.folder, "s01", "--slide-mpp", 0.5)
    (own_cohort / "labels.csv").write_text("slide,mpp\ns01,2\ns02,2\n")
    done = update("--labels", own_cohort / "labels.csv")
    for name, mpp in (("s01", 0.5), ("s02", 2)):
        with Study.open(study.folder).case(name).open() as slide:
            assert done.records[name].mpp == slide.mpp[0] == mpp
    assert "s01" in done.err


def test_a_plan_made_without_the_study_in_view_loses_nothing(study, own_cohort, tmp_path):
    before = study.amend({"s01": {"label": "normal"}}).settings.slides
    planted_slide(tmp_path / "batch/t01.tif", seed=21)
    shutil.move(own_cohort / "slides/s01.tif", tmp_path / "batch")
    (tmp_path / "batch.csv").write_text("slide,label\ns01,tumor\nt01,tumor\n")
    after = create_study(study.folder, plan_study(tmp_path / "batch", tmp_path / "batch.csv"), update=True)
    assert (after.settings.slides[1:14], after.case("s01").record.label) == (before[1:], "normal")
    assert after.case("t01").record.split == "train"


def test_an_amendment_made_meanwhile_is_not_overwritten(study):
    plan = plan_study(None, updating=study)
    study.amend({"s01": {"label": "normal"}})
    with pytest.raises(HistoviewError, match="changed meanwhile"):
        create_study(study.folder, plan, update=True)


def test_outlines_from_a_chosen_folder_outlast_an_update_that_names_none(study, own_cohort, update):
    corrected = shutil.copytree(own_cohort / "annotations", own_cohort / "corrected")
    update("--annotations", corrected)
    done = update(own_cohort / "slides")
    assert done.records["s01"].outlines.parent == corrected and "keep their outline files" in done.err


def test_a_replaced_slide_loses_the_features_of_its_earlier_image(study, own_cohort, update):
    study.amend({"s01": {"features": own_cohort / "s01.h5"}})
    planted_slide(own_cohort / "slides/s01.tif", seed=99)
    assert update().records["s01"].features is None
