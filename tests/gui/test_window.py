import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import shapely
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDialog, QLabel, QPushButton

from histoview.gui.model.session import Session
from histoview.gui.preferences import recent
from histoview.gui.shell.commands import all_commands
from histoview.outlines.outline import Outline
from histoview.outlines.writing import write_outlines
from histoview.slides.grid import Grid
from histoview.slides.slide import Slide
from histoview.study.settings import Settings, SlideRecord
from histoview.study.study import Study
from tests.support.slides import texture, write_slide
from tests.support.window import INK, LEFT, MARK, Driver, marked_slide, write_result


def small_slides(folder, *names):
    return [write_slide(folder / f"{name}.tif", texture(64, 64, seed)) for seed, name in enumerate(names)]


def test_moving_as_under_a_microscope(app, tmp_path):
    app.open(marked_slide(tmp_path / "a.tif"))
    for key, power in zip("12345", (2, 5, 10, 20, 40), strict=True):
        app.press(key)
        assert app.view.port.zoom == pytest.approx(power * 0.5 / 10)
        assert app.workspace.actions[f"{power}x"].isChecked()
    app.press("3", "]", "]")
    place = app.at((900, 700))
    app.scroll((900, 700), 3)
    assert app.view.port.magnification == pytest.approx(20)
    assert (app.at((900, 700)) - place).manhattanLength() <= 2
    place = app.at((1000, 800))
    app.drag((900, 700), (950, 750), (1000, 800))
    assert (app.at((900, 700)) - place).manhattanLength() <= 2
    app.press("U")
    before = app.view.port.centre
    app.press("Right")
    assert app.view.port.centre == pytest.approx((before[0] + app.canvas.width() / 5, before[1]))
    navigator = app.window.canvas.navigator
    QTest.mouseClick(navigator, LEFT, pos=QPoint(navigator.width() // 4, navigator.height() // 2))
    assert app.view.port.centre == pytest.approx((512, 768), abs=20)


def test_a_slow_disk_gives_a_coarse_picture_and_never_holds_the_window(app, tmp_path, monkeypatch):
    readers, may_read, read = set(), threading.Event(), Slide.read

    def slow_read(*arguments):
        readers.add(threading.current_thread())
        may_read.wait(30)
        return read(*arguments)

    monkeypatch.setattr(Slide, "read", slow_read)
    may_read.set()
    # The disk slows as the slide opens: any later, and a prefetch may have got the tile that is wanted below.
    app.session.slide_changed.connect(lambda: app.session.slide and may_read.clear())
    app.session.open([marked_slide(tmp_path / "a.tif")])
    app.until(lambda: app.session.slide)
    app.view.move((900, 640), 4)
    renderer = app.window.canvas.renderer
    app.until(lambda: renderer.port.zoom == 4)
    assert not renderer.sharp
    assert app.canvas.grab().toImage().pixelColor(app.at((900, 640))).getRgb()[:3] == INK
    may_read.set()
    app.settle()
    assert threading.main_thread() not in readers


def test_the_list_is_searched_sorted_and_stepped_through(app, tmp_path):
    slides = small_slides(tmp_path / "slides", "s10", "s2", "s1", "other")
    app.open(tmp_path / "slides")

    def names():
        return [row.case.name for row in app.workspace.listing.rows]

    assert names() == ["other", "s1", "s2", "s10"]
    app.press("PgDown", "PgDown", "PgDown", "PgUp")
    assert app.session.slide.name == "s2"
    app.press("Ctrl+F")
    app.type("S1")
    app.press("Return")
    assert (names(), app.session.slide.name) == (["s1", "s10"], "s1")
    app.window.slides.search.clear()
    app.until(lambda: app.window.slides.thumbnails.get(app.session.slides.cases[0]) is not None)

    app.session.show(None)
    for slide, score, status in zip(slides, (0.2, 0.9, 0.1), ("ok", "ok", "incomplete"), strict=False):
        write_result(tmp_path / "out", slide, {0: score}, status, grid=Grid((0, 0), (64.0, 64.0), (1, 1)))
    app.session.slides.set_results(tmp_path / "out")
    app.settle()
    assert names() == ["s1", "s2", "s10", "other"]
    listed = app.window.slides.list
    QTest.mouseClick(listed.viewport(), LEFT, pos=listed.visualRect(listed.model().index(1)).center())
    app.settle()
    assert app.session.result.probability == pytest.approx(0.9)


def test_a_study_opens_with_its_labels_and_keeps_the_slide_up_when_it_changes(app, tmp_path):
    small_slides(tmp_path / "slides", "a", "b")
    records = tuple(SlideRecord(name=name, path=tmp_path / "slides" / f"{name}.tif", label="normal") for name in "ab")
    study = Study(tmp_path / "study", Settings(folder=tmp_path / "study", slides=records))
    study.save()
    app.open(study.folder)
    app.editor.draw(shapely.box(0, 0, 20, 20))
    app.settle()
    shown = app.session.slide
    app.session.slides.set_study(app.session.slides.study.amend({"a": {"label": "tumor"}}))
    assert [row.label for row in app.workspace.listing.rows] == ["tumor", "normal"]
    assert (app.session.slide, app.session.case) == (shown, app.session.slides.study.case("a"))
    assert len(Study.open(study.folder).case("a").drawing(shown).outlines) == 1


def test_go_to_reaches_a_patch_on_another_slide_and_clicks_are_announced(app, tmp_path):
    app.open(*small_slides(tmp_path, "a"), marked_slide(tmp_path / "b.tif"))
    app.session.go_to("b", *MARK[:2], 256)
    app.settle()
    assert (app.session.slide.name, app.view.port.centre, app.view.marker) == ("b", (896, 640), MARK)
    clicks = []
    app.workspace.clicked.connect(lambda x, y: clicks.append((x, y)))
    app.click((800, 600))
    app.drag((800, 600), (900, 700))
    assert np.array(clicks) == pytest.approx(np.array([(800, 600)]), abs=1)


def test_dropped_slides_open_and_dropped_outlines_are_added_once(app, tmp_path):
    slide, outlines = marked_slide(tmp_path / "a.tif"), tmp_path / "drawn elsewhere.geojson"
    write_outlines(outlines, [Outline(shapely.box(*MARK), "Tumor")])
    app.drop(slide, outlines)
    app.drop(outlines)
    assert (app.session.slide.name, len(app.editor.outlines), recent()) == ("a", 1, [slide])


def test_bad_input_gets_a_plain_sentence_and_the_rest_still_works(app, tmp_path):
    app.open(tmp_path)
    assert "no slides" in app.take_error().text
    (tmp_path / "a &amp;.svs").write_bytes(b"not a slide")
    small_slides(tmp_path, "b")
    app.open(tmp_path)
    error, notice = app.take_error(), app.window.notices.shown[-1]
    assert "a &amp;.svs" in error.text
    assert "Traceback" in error.details
    assert notice.findChild(QLabel).textFormat() == Qt.TextFormat.PlainText
    app.press("PgDown")
    assert app.session.slide.name == "b"
    assert notice not in app.window.notices.shown


def test_a_missing_resolution_is_asked_for_once(app, tmp_path):
    slide = marked_slide(tmp_path / "a.tif", mpp=None)
    app.open(slide)
    assert not app.workspace.actions["10x"].isEnabled()
    app.window.notices.shown[0].findChild(QPushButton).click()
    dialog = app.window.findChild(QDialog)
    QTest.keyClicks(dialog.focusWidget(), dialog.locale().toString(0.25))
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    app.settle()
    app.open(slide)
    assert app.session.slide.mpp == (0.25, 0.25)
    assert app.window.notices.shown == []


def test_the_layout_and_theme_are_remembered(app, qtbot, tmp_path):
    slides = small_slides(tmp_path, "a")
    app.open(*slides)
    app.press("F8")
    app.workspace.actions["dark"].trigger()
    app.close()
    again = Driver(qtbot)
    again.open(*slides)
    assert again.workspace.theme.name == "light"
    assert (again.window.slides.isVisible(), again.window.tabs.isVisible()) == (True, False)
    again.close()


def test_every_dialog_and_naparis_layers_open(app, tmp_path):
    app.open(*small_slides(tmp_path, "a"))
    for command in ("properties", "resolution", "keys", "about", "layers-dock"):
        app.workspace.actions[command].trigger()
    app.settle()
    assert len([dialog for dialog in app.window.findChildren(QDialog) if dialog.isVisible()]) == 4
    assert app.window.qt_viewer.layers.isVisible()


def test_changing_slides_leaves_no_files_or_threads_behind(app, tmp_path):
    earlier = set(threading.enumerate())
    app.open(*small_slides(tmp_path, "a", "b", "c"))
    for count in range(45):
        app.session.show(app.session.slides.cases[count % 3])
        if count % 4 == 0:
            app.settle()
    app.session.slides.clear()
    app.until(lambda: not [file for file in psutil.Process().open_files() if Path(file.path).parent == tmp_path])
    app.until(
        lambda: not [thread for thread in set(threading.enumerate()) - earlier if thread.name.startswith("tiles")]
    )


def test_no_two_commands_share_a_key_or_a_name():
    keys = [key for command in all_commands() for key in command.keys.split()]
    assert len(keys) == len(set(keys))
    assert len(all_commands()) == len({command.name for command in all_commands()})


RUN_AND_QUIT = """
import sys
from pathlib import Path
from histoview.gui import app

def start(start=app.start):
    window = start()
    session = window.workspace.session
    session.result_changed.connect(lambda: session.result and window.workspace.runner.post(window.close))
    return window

app.start = start
status = app.run([Path(sys.argv[1])], Path(sys.argv[2]))
print(status, "torch" in sys.modules)
"""


def test_the_app_runs_and_quits_without_torch_or_naparis_settings(qapp, tmp_path):
    slide = marked_slide(tmp_path / "a.tif")
    results = write_result(tmp_path / "out", slide, {19: 0.9})
    environment = {key: value for key, value in os.environ.items() if key != "NAPARI_CONFIG"}
    environment |= {"XDG_CONFIG_HOME": str(tmp_path / "config"), "HISTOVIEW_HOME": str(tmp_path / "home")}
    command = [sys.executable, "-c", RUN_AND_QUIT, slide, results]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (finished.stdout.strip(), finished.returncode) == ("0 False", 0), finished.stderr
    assert not list(tmp_path.glob("config/**/*.yaml"))


def test_two_views_share_one_list(app, tmp_path):
    slides, first = app.workspace.slides, app.session
    second = Session(slides, app.workspace.runner, app.workspace.messages)
    a, b = marked_slide(tmp_path / "a.tif"), marked_slide(tmp_path / "b.tif")
    app.open(a, b)
    second.show("b")
    first.show("a", again=True)
    app.settle()
    write_result(tmp_path / "out", a, {19: 0.25})
    slides.set_results(write_result(tmp_path / "out", b, {19: 0.75}))
    second.view.zoom_by(3)
    app.settle()
    assert [(view.slide.name, view.result.probability) for view in (first, second)] == [("a", 0.25), ("b", 0.75)]
    assert first.view.port.zoom != second.view.port.zoom
    slides.clear()
    assert (first.case, second.case) == (None, None)


def test_one_message_is_in_sight_and_none_outlives_its_slide(app, tmp_path):
    small_slides(tmp_path, "a", "b")
    app.open(tmp_path)
    notices, tell = app.window.notices, app.workspace.messages.tell

    def in_sight():
        return [notice.message.text for notice in notices.shown if notice.isVisible()]

    tell("First", about_slide=True)
    tell("Second")
    assert (in_sight(), notices.shown[-1].more.text()) == (["Second"], "1 more")
    notices.shown[-1].more.click()
    assert in_sight() == ["First"]
    app.press("PgDown")
    assert notices.shown == []
