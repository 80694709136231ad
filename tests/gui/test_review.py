"""Going through findings with the keys and the mouse, on results that are written by hand."""

import shutil

import numpy as np
import pytest
import shapely
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDialog, QLabel, QLineEdit, QPlainTextEdit

from histoview.detector.lesions import SlideRule
from histoview.errors import HistoviewError
from histoview.gui.model import result_maps, reviewing
from histoview.gui.panels.review import wording
from histoview.gui.shell import review_commands
from histoview.slides.grid import Grid
from histoview.study.prediction.heatmap import heatmap_picture
from histoview.study.prediction.result_folder import keep_result
from histoview.study.prediction.results import SlideResult
from histoview.study.teaching.reviews import read_review
from tests.support.window import GRID, LEFT, marked_slide

SCORES = {9: 0.99, 10: 0.9, 21: 0.8, 41: 0.7, 47: 0.05}
"""Three findings, of which the first is (256, 256) to (768, 512), and a faint one."""
LOOP = [(1100, 1100), (1400, 1100), (1400, 1300), (1100, 1300)]


def write_findings(folder, slide, scores=SCORES, grid=GRID, **fields):
    cells = np.arange(grid.shape[0] * grid.shape[1])
    values = np.full(len(cells), 0.001, np.float32)
    values[list(scores)] = list(scores.values())
    rule = SlideRule(patch_threshold=0.02)
    chance, flagged = rule.call(grid, cells, values)
    fields = {"status": "ok", "label": "tumor" if flagged else "normal", "measures": {"tumor_share": 0.1}} | fields
    where = {"grid": grid, "cells": cells, "maps": {"probability": values}, "mpp": (0.5, 0.5)}
    keep_result(folder, SlideResult(name=slide.stem, path=slide, probability=chance, rule=rule, **fields, **where))
    return folder


@pytest.fixture
def slide(tmp_path):
    return marked_slide(tmp_path / "a.tif")


@pytest.fixture
def panel(app, slide, tmp_path):
    app.open(write_findings(tmp_path / "results", slide))
    panel = app.window.tabs.panel("Review")
    assert panel.isVisible()
    return panel


def saved(app):
    return [(each.verdict, each.origin) for each in read_review(app.session.case).decisions]


def states(app):
    return [wording.state(entry, (0.5, 0.5)) for entry in app.workspace.findings.entries]


def click_row(app, panel, row):
    rows = panel.findings.rows
    QTest.mouseClick(rows.viewport(), LEFT, pos=rows.visualRect(rows.model().index(row)).center())
    app.settle()


def test_keys_decide_on_findings_and_each_decision_is_on_disk_at_once(app, panel):
    findings = app.workspace.findings
    assert (panel.verdict.call.text(), panel.findings.heading.text()) == ("Suspicious", "3 findings to decide")
    assert wording.size(findings.entries[0], (0.5, 0.5)) == "0.29 ± 0.13 mm"
    assert states(app) == ["", "", ""] and not panel.findings.largest.isVisible()
    app.press("A")
    assert (saved(app), app.view.port.centre) == ([], (512, 384))  # the first key only shows it
    app.press("A", "D")
    assert (saved(app), findings.current) == ([("tumor", "finding"), ("benign", "finding")], 2)
    assert states(app) == ["✓ Micrometastasis, borderline", "✕ Rejected", ""]
    assert panel.findings.largest.text() == "Largest outline: 0.29 mm, micrometastasis"
    assert not app.session.case.has_outlines
    app.press("Shift+J", "A")
    assert saved(app) == [("tumor", "finding")] * 2
    app.press("Ctrl+Z", "Ctrl+Z")
    assert saved(app) == [("tumor", "finding")]
    app.press("Ctrl+Y")
    assert states(app)[1] == "✕ Rejected"


def test_a_finding_out_of_sight_is_shown_and_not_decided(app, panel):
    app.press("J", "5")
    app.view.move((2000, 1500))
    app.press("D")
    assert (saved(app), app.view.port.centre) == ([], (512, 384))


def test_faint_findings_are_listed_on_request_and_clicks_choose(app, panel):
    findings = app.workspace.findings
    QTest.mouseClick(panel.findings.faint, LEFT)
    assert states(app) == ["", "", "", "Faint"]
    click_row(app, panel, 1)
    assert findings.current == 1 and app.view.port.centre == (1408, 640)
    app.press("0")
    app.click((600, 300))
    assert findings.current == panel.findings.rows.currentIndex().row() == 0
    app.until(lambda: panel.findings.rows.pictures.get(("a", 256, 256, 256)))


def test_an_accepted_finding_is_edited_and_redrawn_apart_from_the_outlines(app, panel):
    app.press("J", "A", "0", "E")
    app.click((500, 400))
    app.drag((768, 512), (800, 600), (900, 700))
    (decision,) = read_review(app.session.case).decisions
    assert decision.geometry.bounds == pytest.approx((256, 256, 900, 700), abs=4)
    assert states(app)[0] == "✓ Micrometastasis"
    app.press("Ctrl+Z", "W")
    app.drag((300, 300), (450, 300), (450, 450), (300, 450))
    assert (saved(app), states(app)[0]) == ([("tumor", "drawn")], "✓ Isolated tumour cells")
    app.press("Del")
    assert (saved(app), app.editor.outlines) == ([], ())


def test_a_missed_lesion_is_drawn_with_no_model(app, slide):
    app.open(slide)
    app.press("W")
    app.drag(*LOOP)
    (entry,) = app.workspace.findings.entries
    assert (wording.title(entry), saved(app)) == ("Drawn lesion", [("tumor", "drawn")])
    assert entry.geometry.bounds == pytest.approx((1100, 1100, 1400, 1300), abs=4)
    app.press("D")
    assert saved(app) == []


def test_decisions_outlive_the_model_and_its_grid(app, panel, slide, tmp_path):
    app.press("J", "A", "D", "A")
    finer = Grid.covering((0, 0, 2048, 1536), (128.0, 128.0))
    app.open(write_findings(tmp_path / "other", slide, {34: 0.99, 74: 0.9}, finer))
    entries = app.workspace.findings.entries
    assert [(each.rank, each.decision.verdict) for each in entries] == [(0, "tumor"), (1, "benign"), (None, "tumor")]


def test_signing_off_records_who_and_a_later_change_says_so(app, panel):
    app.press("Ctrl+Return")
    dialog = app.window.findChild(QDialog)
    assert "3 findings still undecided." in [each.text() for each in dialog.findChildren(QLabel)]
    QTest.keyClicks(dialog.findChild(QPlainTextEdit), "<b>Seen</b>")
    name = dialog.findChild(QLineEdit)
    name.selectAll()
    QTest.keyClicks(name, "ann\r")
    app.focus()
    app.settle()
    signed = read_review(app.session.case).sign_off
    assert (signed.who, signed.note) == ("ann", "<b>Seen</b>")
    assert "signed off" in app.workspace.listing.rows[0].facts and "Signed off by ann" in panel.signed.text()
    app.press("J", "A")
    assert panel.signed.text().startswith("Changed since") and app.workspace.listing.rows[0].facts == ""
    assert read_review(app.session.case).decisions[0].who == "ann"


def test_a_sign_off_does_not_follow_the_user_to_another_slide(app, panel):
    app.press("Ctrl+Return")
    dialog, outcomes = app.window.findChild(QDialog), []
    dialog.finished.connect(outcomes.append)
    app.session.show(None)
    assert outcomes == [QDialog.DialogCode.Rejected]


def test_a_decision_that_cannot_be_saved_is_reported_held_and_saved_on_quitting(app, panel, monkeypatch):
    def refuse(*_):
        raise HistoviewError("The disk is full.")

    case = app.session.case
    with monkeypatch.context() as patch:
        patch.setattr(reviewing, "save_review", refuse)
        app.press("J", "A")
    assert app.take_error().text == "The disk is full."
    app.close()
    assert len(read_review(case).decisions) == 1


def test_a_damaged_review_is_not_written_over(app, panel):
    app.press("J", "A")
    (path,) = (app.session.case.edits.folder / "review").glob("*.jsonl")
    path.write_text("{")
    app.session.show("a", again=True)
    app.settle()
    assert "damaged" in app.take_error().text
    app.press("J", "A")
    assert path.read_text() == "{"


def test_doubtful_slides_come_first_and_say_why(app, slide, tmp_path):
    results = write_findings(tmp_path / "results", slide)
    doubtful = {"status": "incomplete", "label": None, "unscored": 0.25, "unfamiliar": True}
    write_findings(results, shutil.copy(slide, tmp_path / "b.tif"), {3: np.nan}, **doubtful)
    app.open(results)
    verdict = app.window.tabs.panel("Review").verdict
    assert (app.session.case.name, verdict.call.text(), verdict.mark.isVisible()) == ("b", "No call", True)
    assert "25.0% of the tissue was not scored" in verdict.doubts.text()
    assert app.session.overlays.get(result_maps.NOT_SCORED).describe(800, 100) == "Not scored"
    app.press("Ctrl+Return")
    assert any("unlike those" in each.text() for each in app.window.findChild(QDialog).findChildren(QLabel))


def test_errors_follow_the_outlines(app, panel):
    overlays = app.session.overlays
    assert overlays.get(result_maps.ERRORS) is None
    app.editor.draw(shapely.box(0, 256, 512, 512))
    app.settle()

    def errors():
        return [overlays.get(result_maps.ERRORS).describe(x, 300) for x in (100, 300, 600)]

    assert errors() == ["Tumour missed", "Tumour found", "none"]
    app.editor.set_complete(True)
    app.settle()
    assert errors()[2] == "False alarm" and overlays.current.name == result_maps.PROBABILITY


def test_the_window_and_the_picture_share_their_colours(app, panel):
    picture = heatmap_picture(app.session.slide, app.session.result)
    assert app.colour_at((400, 400)) == pytest.approx(picture[200, 200], abs=3)


def test_the_report_and_the_export(app, panel, tmp_path, monkeypatch):
    monkeypatch.setattr(
        review_commands, "ask_where_to_save", lambda w, title, name, kinds: tmp_path / f"out.{max(kinds.values())}"
    )
    app.press("J", "A")
    QTest.mouseClick(panel.report, LEFT)
    app.workspace.actions["export-reviews"].trigger()
    app.settle()
    assert "Faint findings, not listed: 1" in (tmp_path / "out.html").read_text("utf-8")
    assert "a,tumor,finding" in (tmp_path / "out.csv").read_text()


def test_among_thousands_of_findings_only_those_in_sight_are_worked_on(app, slide, tmp_path):
    grid = Grid.covering((0, 0, 2048, 1536), (16.0, 16.0))
    cells = np.arange(96 * 128).reshape(96, 128)[::2, ::2].ravel()
    app.open(write_findings(tmp_path / "results", slide, dict.fromkeys(cells.tolist(), 0.95), grid))
    app.press("J", "A", "J")
    lesions = app.session.result.lesions
    assert (len(lesions), app.workspace.findings.current) == (3072, 2)
    assert sum("geometry" in vars(lesion) for lesion in lesions) < 300


def test_results_that_are_still_being_read_do_not_reach_the_next_list(app, slide, tmp_path):
    app.open(slide)
    app.session.set_results(write_findings(tmp_path / "results", slide))
    app.session.clear()
    app.settle()
    assert (app.session.collection.results, app.session.collection.summaries) == (None, {})
