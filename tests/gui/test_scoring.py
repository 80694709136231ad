"""Scoring from the Review panel, with real models in a real worker."""

import shutil

import numpy as np
import pytest
import shapely
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from histoview.gui.panels.train.model_list import ModelList
from histoview.kinds.detector import DISAGREEMENT, PROBABILITY
from histoview.study.models import results_folder
from histoview.study.study import Study
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from histoview.workflows.training.train_classifier import train_classifier
from tests.support import steps
from tests.support.cohort import lesion_of, lesion_outline, make_study, planted_slide
from tests.support.controls import open_tab
from tests.support.edits import correct_tissue
from tests.support.window import LEFT, Driver


def pick(app, box, text):
    box.showPopup()
    view, index = box.view(), box.model().index(box.findText(text), 0)
    view.setCurrentIndex(index)
    QTest.keyClick(view, "\r")
    app.focus()
    app.settle()


def wait_for_scores(app):
    app.settle()
    app.until(lambda: not app.workspace.scoring.is_busy, 180)
    app.settle()


@pytest.fixture(scope="module")
def classifier(cohort, tmp_path_factory):
    """Three diagnoses, of which two are in the group `node`."""
    folder = shutil.copytree(cohort, tmp_path_factory.mktemp("grouped") / "cohort")
    kinds = {n: "tumor,node" if n % 2 else "normal,node" if n % 4 else "naevus,skin" for n in range(1, 15)}
    rows = [f"s{n:02d},{kind},{'test' if n == 11 else 'train'}" for n, kind in kinds.items()]
    (folder / "labels.csv").write_text("\n".join(["slide,label,group,split", *rows]))
    study = make_study(folder.parent / "study", folder)
    return study, train_classifier(study).model


def test_loose_slides_are_scored_by_a_model_file_as_the_command_line_does(
    trained, cohort, app, home, tmp_path, monkeypatch
):
    slides = [cohort / "slides" / f"{name}.tif" for name in ("s11", "s12")]
    (broken := tmp_path / "z.tif").write_bytes(slides[0].read_bytes()[:200])
    app.open(*slides, broken)
    panel, overlays, growing = open_tab(app, "Review"), app.session.overlays, []
    assert "Choose a model" in panel.advice.text()
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(trained.model.path), ""))
    pick(app, panel.models.chooser, "Open a model file…")
    overlays.changed.connect(lambda: overlays.current and not app.session.result and growing.append(overlays.current))
    QTest.mouseClick(panel.models.score_all, LEFT)
    wait_for_scores(app)
    assert "z.tif" in app.take_error().text
    assert [row.case.name for row in app.workspace.listing.rows] == ["z", "s11", "s12"]
    assert growing[0].name == PROBABILITY and app.session.slides.collection.results.is_relative_to(home / "cache")
    predict(trained.model, slides[:1], tmp_path / "out")
    assert app.session.result.maps["probability"] == pytest.approx(
        read_result(tmp_path / "out", "s11").maps["probability"], abs=1e-4
    )
    assert (panel.verdict.call.text(), panel.verdict.doubts.text()) == ("Flagged", "")
    assert not panel.models.score.isVisible()


def test_a_study_reopens_with_its_results_and_says_what_to_doubt(trained, app, tmp_path):
    study = Study.open(shutil.copytree(trained.study.folder, tmp_path / "study"))
    cases = [study.case(name) for name in ("s01", "s11")]
    predict(trained.model, cases, results_folder(study, trained.model), each_expert=True)
    app.open(study.folder)
    panel = open_tab(app, "Review")
    assert (app.session.result.name, panel.models.score_all.text()) == ("s01", "Score remaining 12")
    assert "learnt from this slide" in panel.verdict.doubts.text()
    pick(app, panel.maps.chooser, DISAGREEMENT)
    experts = [app.session.overlays.get(f"Expert {name}").values for name in ("A v B", "A v C", "A v B+C")]
    assert app.session.overlays.current.values == pytest.approx(np.max(experts, 0) - np.min(experts, 0))

    correct_tissue(cases[1], shapely.Polygon(), shapely.box(0, 0, 100, 100))
    app.session.show("s11")
    app.settle()
    assert panel.verdict.doubts.text().startswith("Out of date") and "learnt" not in panel.verdict.doubts.text()
    assert (panel.models.score.text(), panel.report.isEnabled()) == ("Score again", False)
    assert "out of date" in app.workspace.listing.rows[app.workspace.listing.current].verdict
    app.workspace.jobs.submit("Holding the queue, so that scoring cannot end first", steps.wait_for_ever)
    app.press("F5")
    QTest.mouseClick(panel.models.stop, LEFT)
    wait_for_scores(app)
    assert panel.models.score.isVisible() and len(app.workspace.jobs.unfinished) == 1


def test_the_verdict_on_a_slide_that_was_replaced_is_not_shown(trained, app, tmp_path):
    predict(trained.model, [slide := planted_slide(tmp_path / "a.tif", seed=81)], tmp_path / "results")
    planted_slide(slide, lesion_of(1), 82)
    app.open(tmp_path / "results")
    assert (app.session.result, app.session.overlays.current) == (None, None)
    assert "out of date" in app.workspace.listing.rows[0].verdict.lower()


def test_a_classifier_shows_its_diagnoses_and_where_it_looked(classifier, app):
    study, model = classifier
    predict(model, [study.case("s11")], results_folder(study, model))
    app.open(study.folder)
    app.session.show("s11")
    view = open_tab(app, "Review").diagnosis
    assert app.session.overlays.names[:2] == ["Evidence", "Attention"]
    (best, _, focal), *_ = view.bars.rows
    assert (best, focal, len(view.bars.rows)) == ("tumor", app.session.result.details["focal_tumor"], 3)
    QTest.mouseClick(view.gallery.viewport(), LEFT, pos=view.gallery.box_of(0).center())
    assert lesion_outline(lesion_of(11)).geometry.contains(shapely.box(*app.view.marker))
    pick(app, view.group, "node")
    wait_for_scores(app)
    assert [name for name, *_ in view.bars.rows] == ["tumor", "normal"]
    assert view.group.currentText() == "node" and not app.workspace.scoring.is_stale("s11")


def test_a_dropped_model_is_chosen_and_leaves_the_slides_open(trained, cohort, app, tmp_path):
    app.drop(trained.model.path)
    assert "open the slides" in app.messages[-1].text
    app.drop(cohort / "slides" / "s11.tif")
    assert app.workspace.scoring.model == trained.model
    copy = shutil.copy(trained.model.path, tmp_path / "copy.hvm")
    app.drop(copy, cohort / "slides" / "s12.tif")
    (tmp_path / "damaged.hvm").write_text("no model")
    app.drop(tmp_path / "damaged.hvm")
    assert "damaged.hvm" in app.take_error().text
    assert (app.session.slide.name, app.workspace.scoring.model.path) == ("s12", copy)
    assert app.window.tabs.panel("Review").models.score.isVisible()


def test_a_review_goes_on_after_a_restart_with_its_model_scores_and_ticks(trained, cohort, qtbot, app):
    slides = [cohort / "slides" / f"{name}.tif" for name in ("s11", "s12")]
    app.open(*slides)
    app.workspace.scoring.use(trained.model)
    app.workspace.scoring.score(app.session.slides.cases)
    wait_for_scores(app)
    app.session.show("s12")
    app.settle()
    app.workspace.review.sign_off("", "No tumour")
    app.settle()
    app.close()
    again = Driver(qtbot)
    try:
        again.open(*slides)
        assert again.workspace.scoring.model == trained.model
        rows = again.workspace.listing.rows
        assert [(row.facts, row.summary.call) for row in rows] == [("", "Flagged"), ("✓ No tumour", "Not flagged")]
        assert open_tab(again, "Review").findings.heading.text() == "1 finding to decide"
    finally:
        again.close()


def test_review_has_the_results_right_after_evaluate(trained, app, tmp_path):
    app.open(shutil.copytree(trained.study.folder, tmp_path / "study", ignore=shutil.ignore_patterns("results")))
    open_tab(app, "Train").findChild(ModelList).evaluate.click()
    app.until(lambda: "s11" in app.session.slides.collection.summaries, 180)
    app.session.show("s11")
    app.settle()
    assert app.workspace.findings.undecided == 1
