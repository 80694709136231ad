import pytest

from histoview.errors import HistoviewError
from histoview.study.intake.create import plan_study
from histoview.study.study import Study
from tests.support.cohort import planted_slide


def test_partly_outlined_camelyon16_slides_unless_the_table_says_otherwise(tmp_path):
    for number in (10, 11, 15, 18):
        planted_slide(tmp_path / f"slides/tumor_0{number}.tif", seed=number)
    (tmp_path / "table.csv").write_text("slide,exhaustive\ntumor_010,\ntumor_011,\ntumor_015,yes\n")
    plan = plan_study(tmp_path / "slides", tmp_path / "table.csv")
    assert [record.exhaustive for record in plan.records] == [False, None, True, False]
    assert sum("give no B: tumor_010, tumor_018" in note for note in plan.notes) == 1


def test_a_table_alone_updates_a_study_and_says_which_labels_it_left(cli, study, tmp_path):
    (tmp_path / "table.csv").write_text("slide,label\n" + "".join(f"s{n:02},dcis\n" for n in range(2, 15)))
    done = cli("init", study.folder, "--labels", tmp_path / "table.csv", "--update")
    assert "keep the study's: s01." in done.err and "No patient" not in done.err
    assert cli("amend", study.folder, "s01", "--label", "").code == 0
    after = Study.open(study.folder).settings.slides
    assert [record.label for record in after] == [None, *["dcis"] * 13]
    assert [(r.path, r.outlines, r.split) for r in after] == [
        (r.path, r.outlines, r.split) for r in study.settings.slides
    ]


def test_a_table_is_not_taken_for_the_slides(cohort):
    with pytest.raises(HistoviewError, match="a table as --labels"):
        plan_study(cohort / "labels.csv")
