import numpy as np
import pytest
import shapely

from histoview.detector.partition import A
from histoview.errors import HistoviewError
from histoview.outlines.classes import UnknownClassError
from histoview.outlines.writing import write_outlines
from histoview.study.case import Drawing
from histoview.workflows.patching import features, partition
from histoview.workflows.patching.partition import partition_slide, partition_study
from histoview.workflows.patching.sample import sample_study, with_sampling
from tests.support.cohort import lesion_of, lesion_outline, make_study, planted_slide
from tests.support.edits import correct_tissue


def spy(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or real(*arguments))
    return calls


def test_a_is_exactly_the_lesion(study):
    slide = partition_slide(study, study.case("s03"))
    assert slide.patches.grid.area(slide.patches.cells[slide.sets == A]).equals(lesion_outline(lesion_of(3)).geometry)
    assert partition_study(study).counts() == {"A": 7 * 36, "B": 7 * 108, "C": 7 * 144, "none": 0}


def test_the_sample_is_balanced_seeded_and_of_training_patients_only(study):
    sample = sample_study(study)
    assert sample.counts()["sampled"] == {"A": 144, "B": 144, "C": 144, "none": 0}
    assert {study.splits[slide.name] for slide in sample.slides} == {"train"}
    assert np.array_equal(sample.sampled, sample_study(study).sampled)
    assert not np.array_equal(sample.sampled, sample_study(with_sampling(study, seed=1)).sampled)


def test_editing_one_outline_repartitions_one_slide_and_encodes_nothing(study, monkeypatch):
    case = next(slide.case for slide in sample_study(study).slides if slide.tumor)
    case.save_drawing(Drawing((lesion_outline((2, 2, 1, 1)),), True))
    covers, scans = spy(monkeypatch, partition, "cover_of"), spy(monkeypatch, features, "scan")
    assert sample_study(study).counts()["sampled"]["B"] == 3 * 36 + 1
    assert (len(covers), scans) == (1, [])


def test_correcting_the_tissue_encodes_only_the_new_patches(study, monkeypatch):
    before = sample_study(study)
    correct_tissue(before.slides[0].case, shapely.box(0, 0, 28, 28), shapely.Polygon())
    scans = spy(monkeypatch, features, "scan")
    after = sample_study(study)
    assert [cells.tolist() for _, cells, *_ in scans] == [[0]]
    np.testing.assert_array_equal(after.bags[0].rows().read()[1:], before.bags[0].rows().read())


def test_a_replaced_slide_or_outline_file_is_never_served_stale(own_cohort, tmp_path):
    study = make_study(tmp_path / "study", own_cohort)
    partition_study(study)
    write_outlines(own_cohort / "annotations/s01.xml", [lesion_outline((2, 2, 2, 1))])
    planted_slide(own_cohort / "slides/s02.tif", mpp=0.5)
    one, two, *_ = partition_study(study).slides
    assert (one.counts()["A"], two.patches.grid.size) == (2, 64)


def test_unknown_classes_and_labels_are_all_asked_for_at_once(own_cohort, tmp_path):
    write_outlines(own_cohort / "annotations/s01.xml", [lesion_outline(lesion_of(1), "DCIS")])
    study = make_study(tmp_path / "study", own_cohort).amend({"s02": {"label": "reactive"}})
    with pytest.raises(UnknownClassError) as asked:
        partition_study(study)
    assert asked.value.classes == ("DCIS", "reactive")
    assert partition_study(study.set(classes={"dcis": "tumor", "reactive": "benign"})).counts()["C"] == 7 * 144


def test_a_benign_label_on_outlined_tumour_stops_the_step(study):
    with pytest.raises(HistoviewError, match="s01 is labelled 'normal'"):
        partition_study(study.amend({"s01": {"label": "normal"}}))


def test_outlines_off_the_tissue_stop_it_until_they_are_shifted(own_cohort, tmp_path):
    write_outlines(own_cohort / "annotations/s01.xml", [lesion_outline((12, 12, 4, 4))])
    study = make_study(tmp_path / "study", own_cohort)
    with pytest.raises(HistoviewError, match="6% of the tumour outlined on s01"):
        partition_study(study)
    assert partition_study(study.amend({"s01": {"offset": (-320, -320)}})).slides[0].counts()["A"] == 16


def test_numeric_labels_partition_alike(study):
    numbers = {case.name: {"label": str(int(case.record.label == "tumor"))} for case in study.cases}
    assert partition_study(study).counts() == partition_study(study.amend(numbers)).counts()


def test_slides_that_have_gone_stop_sampling(own_cohort, tmp_path):
    study = make_study(tmp_path / "study", own_cohort)
    study.cases_in("train")[0].path.unlink()
    with pytest.raises(HistoviewError, match="relink"):
        sample_study(study)
