import csv
import json
import shlex
import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from histoview.detector.partition import NONE, A
from histoview.detector.recipe import PartitionRule
from histoview.errors import HistoviewError
from histoview.outlines.writing import write_outlines
from histoview.reports.slide_report import report_slide
from histoview.slides.grid import PatchSpec
from histoview.study.models import results_folder
from histoview.study.reviews import Decision, Review, SignOff
from histoview.workflows.evaluation.evaluate import evaluate
from histoview.workflows.patching.partition import partition_study
from histoview.workflows.prediction.result_folder import read_result
from histoview.workflows.training.train_classifier import train_classifier
from tests.support.bags import study_of_features, write_planted
from tests.support.cohort import lesion_outline, make_study, planted_slide
from tests.support.format1 import OLD_CLASSIFIER
from tests.support.pages import page_at
from tests.support.slides import damage_tile


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    study = study_of_features(write_planted(tmp_path_factory.mktemp("bags")))
    return study, train_classifier(study).model


def test_the_command_the_results_and_the_report_agree(cli, trained, study, tmp_path, monkeypatch):
    ran = cli("evaluate", trained.model.path, study.folder, "--out", tmp_path, "--json")
    results = results_folder(study, trained.model)
    slides = partition_study(study, study.cases_in("test")).slides
    sets = np.concatenate([slide.sets for slide in slides])
    chances = np.concatenate([read_result(results, slide.name).maps["probability"] for slide in slides])
    assert ran.json["patch_auc"] == pytest.approx(roc_auc_score(sets[sets != NONE] == A, chances[sets != NONE]))
    assert (ran.code, ran.json["slide_auc"], ran.json["accuracy"]) == (0, 1, 1)
    assert rows_of(tmp_path / "slides.csv") == rows_of(results / "slides.csv")
    assert [row["truth"] for row in rows_of(tmp_path / "truth.csv")] == ["tumor", "normal"] * 2
    assert json.loads((tmp_path / "scores.json").read_text())["patch_auc"] == ran.json["patch_auc"]

    page = page_at(tmp_path / "report.html")
    for part in (f"{ran.json['patch_auc']:.3f}", "table 2", "table 3", "table 4", "Confusion matrix", "Training loss"):
        assert part in page.text
    assert page.count("jpeg") >= 4
    again = next(line for line in page.text.splitlines() if line.startswith("histoview evaluate"))
    monkeypatch.chdir(tmp_path)
    shutil.copy(trained.model.path, tmp_path)
    places = {"out": ran.json["out"], "report": ran.json["report"]}
    assert cli(*shlex.split(again)[1:], "--json").json | places == ran.json


def test_the_models_grid_and_the_default_partition_hold_whatever_the_studys_are(trained, study, tmp_path):
    other = study.trying(patches=PatchSpec(64, 2.0), partition=PartitionRule(overlap=1, shape="box"))
    assert evaluate(trained.model, other, tmp_path).as_json() == evaluate(trained.model, study, tmp_path).as_json()


def test_training_patients_are_refused(trained, study, tmp_path):
    with pytest.raises(HistoviewError, match="trained on these slides or their patients: s01, s02"):
        evaluate(trained.model, study, tmp_path / "out", all_slides=True)
    new_slide_of_a_known_patient = study.amend({"s01": {"patient": "someone"}, "s11": {"patient": "patient1"}})
    with pytest.raises(HistoviewError, match=r"their patients: s11\."):
        evaluate(trained.model, new_slide_of_a_known_patient, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bad_slides_are_counted_and_named(cli, trained, own_cohort, tmp_path):
    study = make_study(tmp_path / "study", own_cohort)
    (own_cohort / "slides/s11.tif").write_bytes(b"not a slide")
    damage_tile(own_cohort / "slides/s12.tif", 3)
    ran = cli("evaluate", trained.model.path, study.folder, "--out", tmp_path, "--json")
    assert (ran.code, ran.json["counts"]["failed"], ran.json["counts"]["incomplete"]) == (1, 1, 1)
    assert [row["no call"] for row in ran.json["confusion"].values()] == [1, 1]
    assert [row["status"] for row in rows_of(tmp_path / "slides.csv")] == ["unreadable", "incomplete", "ok", "ok"]
    assert "No result for 1 of 4 slides" in page_at(tmp_path / "report.html").text

    results = results_folder(study, trained.model)
    for name, said in (("s11", "Cannot assess"), ("s12", "Cannot assess")):
        text = page_at(report_slide(results, name, tmp_path / f"{name}.html")).text
        assert said in text and "Not flagged" not in text


def test_tumour_outside_partial_outlines_is_no_false_positive(trained, own_cohort, tmp_path):
    planted_slide(own_cohort / "slides/s11.tif", (1, 1, 12, 3), 11)
    write_outlines(own_cohort / "annotations/s11.xml", [lesion_outline((1, 10, 12, 3))])
    study = make_study(tmp_path / "study", own_cohort)

    def hits(study):
        return evaluate(trained.model, study, tmp_path).scores.outcomes[0].hits

    assert len(hits(study).false_positives)
    partly = hits(study.amend({"s11": {"exhaustive": False}}))
    assert (len(partly.lesions), len(partly.false_positives)) == (1, 0)
    assert hits(study.amend({"s11": {"outlines": None}})) is None
    named = study.amend({"s11": {"outlines": own_cohort / "annotations/s11.xml", "name": "test_114"}})
    assert hits(named) is not None and hits(named.trying(camelyon16=True)) is None


def test_a_classifier_is_scored_overall_and_within_groups(bags, tmp_path):
    study, model = bags
    respelt = study.trying(slides=[r.model_copy(update={"label": r.label.upper()}) for r in study.settings.slides])
    found = evaluate(model, respelt, tmp_path).as_json()
    assert (found["patch_auc"], found["froc"]) == (None, None)
    assert found["slide_level"]["vertical_accuracy"]["value"] >= found["accuracy"] > 0.8
    assert found["vertical"][0] == {"group": "lung", "diagnosis": "luad", "slides": 4, "accuracy": 1}
    assert "Vertical accuracy" in page_at(tmp_path / "report.html").text
    text = page_at(report_slide(results_folder(study, model), "coad_0", tmp_path / "slide.html")).text
    assert "Diagnosis suggested\ncoad" in text and "imported features" in text


def test_a_study_that_cannot_be_judged_is_refused(bags, tmp_path):
    study, model = bags
    for change, said in (({"label": "other"}, "knows the classes coad"), ({"split": "train"}, "no labelled test")):
        with pytest.raises(HistoviewError, match=said):
            evaluate(model, study.trying(slides=[r.model_copy(update=change) for r in study.settings.slides]), tmp_path)


def test_one_slides_page(cli, trained, own_cohort, tmp_path):
    slide = own_cohort / "slides/s11.tif"
    cli("predict", trained.model.path, slide, "--out", tmp_path)
    assert cli("report", tmp_path, "s11.tif", "--out", tmp_path / "s11.html").code == 0
    page = page_at(tmp_path / "s11.html")
    assert "Flagged" in page.text and f"{read_result(tmp_path, 's11').probability:.1%}" in page.text
    assert page.count("jpeg") >= 2
    assert "no result for 's99'. It has s11" in cli("report", tmp_path, "s99", "--out", tmp_path / "a.html").err
    assert "should end in .html" in cli("report", tmp_path, "s11", "--out", slide).err
    rejected = Decision(read_result(tmp_path, "s11").lesions[0].geometry, "benign", "finding")
    review = Review((rejected,), SignOff("<b>a fold</b>", who="me"))
    text = page_at(report_slide(tmp_path, "s11", tmp_path / "s11.html", review)).text
    assert all(words in text for words in ("rejected", "Signed off by me", "<b>a fold</b>"))
    slide.unlink()
    assert "There are no pictures" in page_at(report_slide(tmp_path, "s11", tmp_path / "s11.html")).text


def test_a_metastasis_is_tumour_to_a_classifier_of_tumour_and_normal(study, tmp_path):
    found = evaluate(OLD_CLASSIFIER, study.amend({"s11": {"label": "metastasis"}}), tmp_path)
    assert [outcome.truth for outcome in found.scores.outcomes] == ["tumor", "normal"] * 2
