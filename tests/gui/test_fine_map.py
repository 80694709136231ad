"""Fine maps in the real window: where they lie, how they are styled, and what stands in for them."""

import threading

import numpy as np
import pytest
import shapely

from histoview.gui.canvas.picture import prepare_picture
from histoview.kinds.detector import BY_PATCH
from histoview.outlines.colours import class_colour
from histoview.slides.fine_map import FineMap
from histoview.slides.identity import image_identity
from histoview.workflows.interface.legends import rgba
from histoview.workflows.prediction.heatmap import heatmap_picture
from tests.support.results import write_fine_result
from tests.support.slides import write_sparse_slide
from tests.support.window import GLASS, GRID, as_array, extent_of, marked_slide

SPOT = (1200, 528, 1392, 688)
"""It lies on no patch's edge."""
INSIDE, BESIDE = (1300, 600), (1450, 600)
ORANGE = (255, 106, 0)


def spot():
    chances = np.zeros((1, 96, 128))
    chances[0, SPOT[1] // 16 : SPOT[3] // 16, SPOT[0] // 16 : SPOT[2] // 16] = 1
    return chances


@pytest.fixture
def results(app, tmp_path):
    folder = write_fine_result(tmp_path / "out", marked_slide(tmp_path / "a.tif"), spot(), unscored=[1])
    app.open(folder)
    app.press("N")
    app.session.overlays.set_opacity(1)
    return folder


def green(picture, scale):
    """Clear of the legend."""
    mask = picture[..., 1] - picture[..., 2] > 127
    mask[round(-170 * scale) :, : round(215 * scale)] = False
    return mask


def test_a_fine_map_lies_on_its_tissue_at_any_zoom_and_angle_and_in_a_picture(app, results):
    app.session.overlays.restyle(threshold=0.5, colours=("#00ff00", "#00ff00"))
    for zoom, angle in ((0.3, 0), (2, 0), (1, 90), (1.5, 270)):
        app.view.move((1280, 590), zoom)
        app.view.rotate_to(angle)
        corners = app.view.port.to_screen(shapely.get_coordinates(shapely.box(*SPOT)))
        expected = np.r_[corners.min(axis=0), corners.max(axis=0)]
        picture = app.screenshot()
        assert extent_of(green(picture, 1)) == pytest.approx(expected, abs=1.01)
    scale = 1800 / max(app.view.port.size)
    picture = as_array(prepare_picture(app.workspace, 1800)())
    assert extent_of(green(picture, scale)) == pytest.approx(expected * scale, abs=1.5)


def test_the_fine_value_is_read_out_and_the_patches_stay_a_choice(app, results, monkeypatch):
    threads, read = set(), FineMap.read
    monkeypatch.setattr(FineMap, "read", lambda *given: threads.add(threading.current_thread()) or read(*given))
    app.view.zoom_by(1.5)
    app.view.fit()
    assert (tuple(app.colour_at(INSIDE)), tuple(app.colour_at(BESIDE))) == (ORANGE, GLASS)
    assert app.colour_at(GRID.centres(np.array([1]))[0]).max() < 100
    for point, said in ((INSIDE, "1.00"), (BESIDE, "0.00"), ((300, 100), "unscored")):
        app.hover(point)
        app.settle()
        assert f"Tumour probability: {said}" in app.window.status.readout.text()
    assert threads and threading.main_thread() not in threads
    app.session.overlays.choose(BY_PATCH)
    assert tuple(app.colour_at(INSIDE)) == tuple(app.colour_at(BESIDE)) != GLASS
    picture = heatmap_picture(app.session.slide, app.session.result)
    assert tuple(picture[300, 725]) == GLASS != tuple(picture[300, 650])


def test_colours_range_and_contours_follow_the_pop_up(app, results):
    form = app.window.overlay_controls.style_form
    app.view.move(INSIDE, 1)
    form.colours.textActivated.emit("Yellow")
    assert tuple(app.colour_at(INSIDE)) == (255, 255, 0)
    edge = (SPOT[0], 600)
    half_way = app.colour_at(edge)
    form.high.setValue(0.3)
    assert tuple(app.colour_at(edge)) == (255, 255, 0) != tuple(half_way)
    form.low.setValue(0.9)
    assert (form.low.value(), form.high.value()) == (0, 0.3)
    form.reset.click()
    form.contours.click()
    assert tuple(app.colour_at(INSIDE)) == tuple(app.colour_at(BESIDE)) == GLASS
    assert app.colour_at((SPOT[0] + 1, 600)) == pytest.approx(ORANGE, abs=100)
    assert form.threshold_text.text() == "0.500"


def test_the_patches_stand_in_for_a_map_whose_file_has_gone(app, results):
    (results / "a.map.ome.tif").write_bytes(b"II*\0")
    app.view.zoom_by(2, INSIDE)
    assert tuple(app.colour_at(INSIDE)) == tuple(app.colour_at(BESIDE)) != GLASS
    assert "missing or damaged" in app.messages[-1].text
    for _ in ("damaged", "missing"):
        app.open(results)
        assert app.session.overlays.current.describe(*INSIDE) == "0.273"
        (results / "a.map.ome.tif").unlink(missing_ok=True)


def test_several_channels_are_a_class_map(app, tmp_path):
    classes, tissue = ("Tumor", "Fat & <glands>"), np.zeros((1, 96, 128))
    tissue[..., 64:] = 1
    chances = np.concatenate([0.8 * spot(), tissue - 0.8 * spot()])
    app.open(write_fine_result(tmp_path / "out", marked_slide(tmp_path / "a.tif"), chances, classes))
    overlays = app.session.overlays
    overlays.set_opacity(1)
    assert overlays.current.legend.names == classes
    for point, name in zip((INSIDE, BESIDE), classes, strict=True):
        assert app.colour_at(point).tolist() == rgba(class_colour(name, classes))[0, :3].tolist()
    assert tuple(app.colour_at((500, 300))) == GLASS
    assert overlays.current.describe(*INSIDE) == "Tumor 0.80"
    assert overlays.get(f"{classes[1]} probability").describe(*INSIDE) == "0.20"
    (tmp_path / "out" / "a.map.ome.tif").unlink()
    app.open(tmp_path / "out")
    assert overlays.current.describe(*BESIDE) == classes[1]


def test_the_overlays_controls_fit_a_narrow_window(app, results):
    app.window.resize(800, 600)
    app.settle()
    button = app.window.overlay_controls.style_button
    assert button.isVisible() and button.mapTo(app.window, button.rect().topRight()).x() < 800


def test_a_segmenters_classes_are_listed_and_its_outlines_can_be_edited(app, tmp_path):
    classes, areas = ("Tumor", "<b>Fat"), {0: shapely.box(*SPOT), 1: shapely.box(0, 0, 500, 500)}
    measures = {"area_mm2_Tumor": 0.25, "area_mm2_<b>Fat": 0.75}
    fields = {"kind": "segmenter", "measures": measures, "outlines": areas}
    chances = np.concatenate([spot(), 1 - spot()])
    app.open(write_fine_result(tmp_path / "out", marked_slide(tmp_path / "a.tif"), chances, classes, **fields))
    panel = app.window.tabs.panel("Review")
    rows = [[panel.classes.table.topLevelItem(row).text(column) for column in range(3)] for row in range(2)]
    assert rows == [["Tumor", "0.25", "25%"], ["<b>Fat", "0.75", "75%"]]
    assert panel.classes.isVisible() and not panel.advice.isVisible()
    assert panel.percentage.whole.text() == "Tumour: 1.0% of the tissue"
    for _ in range(2):
        panel.classes.add.click()
        app.settle()
    saved = app.session.case.drawing(app.session.slide).outlines
    assert [(each.kind, each.geometry.area) for each in saved] == [(classes[n], areas[n].area) for n in areas]
    app.press("Ctrl+Z")
    assert app.editor.outlines == ()


def test_a_fine_map_counts_from_the_slides_corner_when_only_part_was_scanned(app, tmp_path):
    pixels = np.full((1536, 2048, 3), GLASS, np.uint8)
    slide = write_sparse_slide(tmp_path / "a.tif", pixels, (1024, 256, 768, 768), mpp=0.5)
    app.open(write_fine_result(tmp_path / "out", slide, spot(), image=image_identity(slide)))
    assert app.session.slide.bounds[:2] == (1024, 256)
    app.press("N")
    app.session.overlays.set_opacity(1)
    app.session.overlays.restyle(threshold=0.5, colours=("#00ff00", "#00ff00"))
    app.view.move(INSIDE, 1)
    app.view.rotate_to(30)
    rows, columns = np.nonzero(green(app.screenshot(), 1))
    middle = np.reshape(SPOT, (2, 2)).mean(axis=0)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(app.view.port.to_screen(middle), abs=0.25)
