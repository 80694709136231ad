"""Going through findings with the keys and the mouse, on results that are written by hand."""

import shutil
from functools import partial

import numpy as np
import pytest
import shapely
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QComboBox, QDialog, QLabel, QLineEdit, QPlainTextEdit, QPushButton, QTabWidget

from histoview.detector.recipe import PartitionRule
from histoview.errors import HistoviewError
from histoview.gui.canvas.picture import prepare_picture
from histoview.gui.model import result_maps, reviewing
from histoview.gui.panels.review import wording
from histoview.gui.shell import review_commands
from histoview.reports.slide_report import report_slide
from histoview.slides.grid import Grid
from histoview.study.reviews import read_review
from histoview.workflows.prediction.heatmap import heatmap_picture
from histoview.workflows.prediction.predict import predict
from tests.support import results
from tests.support.results import stained_half
from tests.support.slides import write_slide
from tests.support.window import GRID, LEFT, MARK, as_array, marked_slide

SCORES = {9: 0.99, 10: 0.9, 21: 0.8, 41: 0.7, 47: 0.3}
"""Three findings, of which the first is (256, 256) to (768, 512), and then faint peaks."""
LOOP = [(1100, 1100), (1400, 1100), (1400, 1300), (1100, 1300)]


write_findings = partial(results.write_findings, scores=SCORES, grid=GRID)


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
    findings = app.workspace.findings
    return [wording.state(entry, (0.5, 0.5), findings.lymph_node) for entry in findings.entries[:3]]


def click_row(app, panel, row):
    rows = panel.findings.rows
    QTest.mouseClick(rows.viewport(), LEFT, pos=rows.visualRect(rows.model().index(row)).center())
    app.settle()


def test_keys_decide_on_findings_and_each_decision_is_on_disk_at_once(app, panel):
    findings = app.workspace.findings
    assert (panel.verdict.call.text(), panel.findings.heading.text()) == ("Flagged", "3 findings to decide")
    assert wording.size(findings.entries[0], (0.5, 0.5)) == "0.29 ± 0.13 mm"
    assert states(app) == ["", "", ""] and not panel.findings.largest.isVisible()
    app.press("A")
    assert (saved(app), app.view.port.centre) == ([], (512, 384))  # the first key only shows it
    app.press("A", "D")
    assert (saved(app), findings.current) == ([("tumor", "finding"), ("benign", "finding")], 2)
    assert (states(app), panel.findings.largest.text()) == (
        ["✓ Tumour", "✕ Rejected", ""],
        "Largest marked lesion: 0.29 mm",
    )
    panel.findings.node.click()
    app.settle()
    assert states(app)[0] == "✓ Micrometastasis, borderline"
    assert panel.findings.largest.text() == "Largest marked lesion: 0.29 mm, micrometastasis"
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


def test_the_best_faint_peaks_are_always_listed_and_clicks_choose(app, panel):
    findings = app.workspace.findings
    assert [wording.title(each) for each in findings.entries[2:4]] == ["Finding 3", "Faint peak 4"]
    click_row(app, panel, 1)
    assert findings.current == 1 and app.view.port.centre == (1408, 640)
    app.press("0")
    app.click((600, 300))
    assert findings.current == panel.findings.rows.currentIndex().row() == 0
    app.until(lambda: panel.findings.rows.pictures.get(("a", 256, 256, 256)))


def test_an_accepted_finding_is_edited_and_redrawn_apart_from_the_outlines(app, panel):
    app.workspace.findings.set_lymph_node(True)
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
    app.open(write_findings(tmp_path / "other", slide, scores={34: 0.99, 74: 0.9}, grid=finer))
    entries = app.workspace.findings.entries[:3]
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
    assert app.workspace.listing.rows[0].facts == "✓ Uncertain"
    assert (
        "Signed off by ann" in panel.verdict.signed.text()
        and "3 findings left undecided" in panel.verdict.signed.text()
    )
    app.press("J", "A")
    assert panel.verdict.signed.text().startswith("Changed since") and app.workspace.listing.rows[0].facts == ""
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
    folder = write_findings(tmp_path / "results", slide)
    doubtful = {"status": "incomplete", "unscored": 0.25, "unfamiliar": True}
    write_findings(folder, shutil.copy(slide, tmp_path / "b.tif"), scores={3: np.nan}, **doubtful)
    app.open(folder)
    verdict = app.window.tabs.panel("Review").verdict
    assert (app.session.case.name, verdict.call.text(), verdict.mark.isVisible()) == ("b", "Cannot assess", True)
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
    assert errors()[2] == "False alarm" and overlays.current.name == "Tumour probability"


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
    assert "Faint peak 4" in (tmp_path / "out.html").read_text("utf-8")
    assert "a,tumor,finding" in (tmp_path / "out.csv").read_text()


def test_among_thousands_of_findings_only_those_in_sight_are_worked_on(app, slide, tmp_path):
    grid = Grid.covering((0, 0, 2048, 1536), (16.0, 16.0))
    cells = np.arange(96 * 128).reshape(96, 128)[::2, ::2].ravel()
    app.open(write_findings(tmp_path / "results", slide, scores=dict.fromkeys(cells.tolist(), 0.95), grid=grid))
    app.press("J", "A", "J")
    lesions = app.session.result.lesions
    assert (len(lesions), app.workspace.findings.current) == (3072, 2)
    assert sum("geometry" in vars(lesion) for lesion in lesions) < 300


def test_results_that_are_still_being_read_do_not_reach_the_next_list(app, slide, tmp_path):
    app.open(slide)
    app.session.slides.set_results(write_findings(tmp_path / "results", slide))
    app.session.slides.clear()
    app.settle()
    assert (app.session.slides.collection.results, app.session.slides.collection.summaries) == (None, {})


def sign(app):
    """Accepts the conclusion that is offered, and gives all of them."""
    app.press("Ctrl+Return")
    dialog = app.window.findChild(QDialog)
    box = dialog.findChild(QComboBox)
    offered = [box.itemText(index) for index in range(box.count())]
    dialog.accept()
    app.focus()
    app.settle()
    return offered


def page(app, tmp_path):
    return report_slide(app.session.slides.collection.results, "a", tmp_path / "a.html").read_text("utf-8")


def test_the_signers_conclusion_leads_in_the_list_the_panel_and_the_report(app, slide, tmp_path):
    app.open(write_findings(tmp_path / "results", slide, scores={}))
    app.workspace.findings.draw(shapely.box(100, 100, 700, 900))
    app.workspace.findings.set_lymph_node(True)
    assert sign(app) == ["Tumour present", "Uncertain"]
    verdict, row = app.window.tabs.panel("Review").verdict, app.workspace.listing.rows[0]
    assert (verdict.call.text(), verdict.figures.text().splitlines()[0]) == ("Tumour present", "Model: Not flagged")
    assert (row.facts, row.verdict.startswith("model: Not flagged")) == ("✓ Tumour present", True)
    text = page(app, tmp_path)
    assert text.index("Tumour present") < text.index("0.50 mm") < text.index("before review: Not flagged")
    assert "micrometastasis" in text


def test_a_slide_with_every_finding_rejected_is_reported_as_no_tumour(app, panel, tmp_path):
    app.press("J", "D", "D", "D")
    assert sign(app)[0] == "No tumour"
    text = page(app, tmp_path)
    assert text.index("No tumour") < text.index("before review: Flagged") and "metastasis" not in text


def test_a_redrawn_finding_has_its_new_size_in_the_report(app, panel, tmp_path):
    app.press("J", "A")
    app.workspace.findings.draw(shapely.box(300, 300, 420, 460))
    sign(app)
    assert "0.10 mm" in page(app, tmp_path) and "0.29 mm" not in page(app, tmp_path)


def test_one_lesion_drawn_over_several_findings_is_listed_once(app, panel):
    app.workspace.findings.draw(shapely.box(0, 0, 1600, 1536))
    assert (sum(bool(each.confirmed) for each in app.workspace.findings.entries), app.workspace.findings.undecided) == (
        1,
        0,
    )


def test_an_outline_added_after_the_sign_off_takes_the_tick_away(app, panel):
    app.press("J", "A", "D", "D")
    sign(app)
    app.editor.draw(shapely.box(0, 0, 2000, 1500))
    app.settle()
    assert (panel.verdict.call.text(), app.workspace.listing.rows[0].facts) == ("Flagged", "")
    assert panel.verdict.signed.text().startswith("Changed since")


def test_a_one_patch_lesion_is_offered_on_a_slide_that_is_not_flagged(app, slide, tmp_path):
    app.open(write_findings(tmp_path / "results", slide, scores={19: 0.9}, level=3))
    panel = app.window.tabs.panel("Review")
    assert (panel.verdict.call.text(), panel.findings.rows.isVisible()) == ("Not flagged", True)
    app.press("J", "A")
    assert read_review(app.session.case).decisions[0].geometry.bounds == MARK


def test_with_no_result_there_is_no_all_clear(app, slide):
    app.open(slide)
    app.workspace.findings.draw(shapely.box(0, 0, 100, 100))
    app.workspace.panel_wanted.emit("Review")
    app.settle()
    assert "No model's findings are shown" in app.window.tabs.panel("Review").findings.heading.text()


def test_an_exported_picture_carries_the_warning(app, slide, tmp_path):
    app.open(write_findings(tmp_path / "results", slide, scores={}, unfamiliar=True))
    assert app.workspace.listing.rows[0].verdict == "Cannot assess · unfamiliar"
    assert as_array(prepare_picture(app.workspace, 900)())[18, 30:200].mean() < 90


@pytest.mark.parametrize("from_study", [True, False])
def test_errors_follow_the_studys_overlap_and_label_roles(app, study, trained, from_study):
    study = study.set(partition=PartitionRule(overlap=0.9), classes={"reactive": "benign"})
    study = study.amend({"s12": {"label": "reactive"}})
    predict(trained.model, study.cases_in("test"), study.folder / "out")
    app.open(study.folder, results=study.folder / "out") if from_study else app.open(study.folder / "out")
    app.session.show("s12")
    app.settle()
    assert app.session.overlays.get(result_maps.ERRORS) is not None
    app.session.show("s11")
    app.settle()
    app.editor.draw(shapely.box(352, 352, 384, 368))  # half of a benign patch
    app.settle()
    assert app.session.overlays.get(result_maps.ERRORS).describe(360, 360) == "none"


def test_the_label_shows_when_it_is_asked_for(app, shared):
    app.open(shared / "slides" / "CMU-1-Small-Region.svs")
    app.press("Ctrl+I")
    tabs = app.window.findChild(QDialog).findChild(QTabWidget)
    for index in range(2, tabs.count()):
        tabs.setCurrentIndex(index)
        tabs.currentWidget().findChild(QPushButton).click()
        app.settle()
        assert as_array(tabs.currentWidget().grab().toImage()).std() > 40


def test_the_tumor_percentage_follows_the_review_and_the_region(app, tmp_path):
    slide = write_slide(tmp_path / "b.tif", stained_half(), 0.5)
    app.open(write_findings(tmp_path / "results", slide, scores={9: 0.99, 10: 0.9, 33: 0.8}))
    view = app.window.tabs.panel("Review").percentage

    def shown(text):
        return float(text.text().split()[1].rstrip("%"))

    assert shown(view.whole) == pytest.approx(100 * 3 / 24, abs=0.5)
    app.press("J", "D", "0")
    assert shown(view.whole) == pytest.approx(100 / 24, abs=0.2)
    view.button.click()
    app.drag((256, 1024), (768, 1024), (768, 1280), (256, 1280))
    assert shown(view.part) == pytest.approx(50, abs=2) and app.editor.outlines == ()
    app.editor.draw(shapely.box(256, 1024, 512, 1280))
    app.settle()
    assert view.part.text() == "Suspected: 100.0% of the outline"
