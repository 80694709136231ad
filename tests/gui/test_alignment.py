"""Screenshots of the real window: the slide, outlines and overlays lie on the same pixels."""

import numpy as np
import pytest
import shapely
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage
from qtpy.QtTest import QTest

from histoview.gui.canvas.picture import prepare_picture, save_picture
from histoview.outlines.outline import Outline
from histoview.outlines.writing import write_outlines
from histoview.slides.grid import Grid
from histoview.workflows.interface.legends import Categories
from histoview.workflows.interface.overlay import Overlay
from tests.support.window import GLASS, GRID, INK, MARK, as_array, extent_of, marked_slide, write_result

BLUE = Categories(("marked",), ("#0000ff",))


def red(picture):
    return (picture[..., 0] > 150) & (picture[..., 1] < 120) & (picture[..., 2] < 120)


def blue(picture):
    return (picture[..., 2] > 200) & (picture[..., :2].max(axis=2) < 60)


def green(picture):
    return np.abs(picture - (0x19, 0xE6, 0x8C)).max(axis=2) < 40


def clear_of_the_legend(mask):
    mask[-130:, :220] = False
    return mask


@pytest.mark.parametrize("mpp", [0.5, (0.25, 0.3)])
def test_slide_outline_and_overlay_share_their_edges_at_every_zoom(app, tmp_path, mpp):
    slide = marked_slide(tmp_path / "a.tif", mpp)
    write_outlines(tmp_path / "a.geojson", [Outline(shapely.box(*MARK), "Tumor")])
    app.open(slide)
    app.press("N")
    app.session.overlays.set_opacity(1)
    for zoom, angle in ((0.1, 0), (0.3, 0), (1, 0), (0.7, 90), (0.8, 30)):
        app.view.move((900, 600), zoom)
        app.view.rotate_to(angle)
        corners = app.view.port.to_screen(shapely.get_coordinates(shapely.box(*MARK)))
        expected, slack = np.r_[corners.min(axis=0), corners.max(axis=0)], 1.01 + (angle == 30)
        app.session.overlays.remove("map")
        assert extent_of(green(app.screenshot())) == pytest.approx(expected + np.array([-1, -1, 1, 1]), abs=slack)
        app.press("O")
        assert extent_of(red(app.screenshot())) == pytest.approx(expected, abs=slack)
        app.session.overlays.put(Overlay("map", GRID, np.array([19]), np.zeros(1), BLUE))
        assert extent_of(clear_of_the_legend(blue(app.screenshot()))) == pytest.approx(expected, abs=slack)
        app.press("O")


def test_edges_agree_to_an_eighth_of_a_pixel_when_zoomed_right_in(app, tmp_path):
    app.open(marked_slide(tmp_path / "a.tif"))
    app.press("N")
    app.view.move(MARK[:2], 8)
    middle = np.divide(app.view.port.size, 2)
    assert extent_of(red(app.screenshot()))[:2] == pytest.approx(middle, abs=1)
    app.session.overlays.put(Overlay("map", GRID, np.array([19]), np.zeros(1), BLUE))
    app.session.overlays.set_opacity(1)
    assert extent_of(clear_of_the_legend(blue(app.screenshot())))[:2] == pytest.approx(middle, abs=1)


def test_a_results_folder_opens_with_its_slide_and_shows_unscored_patches_as_such(app, tmp_path):
    results = write_result(tmp_path / "out", marked_slide(tmp_path / "a.tif"), {9: 0.95, 10: 0.05, 11: np.nan})
    hot, cold, unscored = GRID.centres(np.array([9, 10, 11]))
    app.open(results)
    assert app.colour_at(hot)[0] - app.colour_at(hot)[2] > 100
    assert app.colour_at(cold)[2] > app.colour_at(cold)[0]
    grey = app.colour_at(unscored)
    assert grey.max() < 150
    for point, said in ((hot, "0.950"), (unscored, "unscored")):
        app.hover(point)
        assert f"Tumour probability: {said}" in app.window.status.readout.text()

    app.window.overlay_controls.style_form.threshold.setValue(50)
    assert app.window.overlay_controls.style_form.threshold_text.text() == "0.500"
    assert tuple(app.colour_at(cold)) == GLASS
    assert tuple(app.colour_at(unscored)) == tuple(grey)

    QTest.keyPress(app.window.windowHandle(), Qt.Key.Key_Space)
    assert tuple(app.colour_at(hot)) == GLASS
    QTest.keyRelease(app.window.windowHandle(), Qt.Key.Key_Space)
    assert tuple(app.colour_at(hot)) != GLASS
    app.press("H")
    assert tuple(app.colour_at(hot)) == GLASS


def test_the_result_of_another_slide_of_the_same_name_is_not_shown(app, tmp_path):
    slide, other_grid = marked_slide(tmp_path / "a.tif"), Grid.covering((0, 0, 5000, 5000), (256.0, 256.0))
    app.open(slide, results=write_result(tmp_path / "out", slide, {3: 0.9}, grid=other_grid))
    assert "different slide" in app.take_error().text
    assert app.session.overlays.current is None


def test_half_a_million_patches_are_one_raster_that_fills_in_place(app, tmp_path):
    app.open(marked_slide(tmp_path / "a.tif"))
    grid, layers = Grid.covering((0, 0, 2048, 1536), (2.5, 2.5)), list(app.window.viewer.layers)
    cells = np.arange(500_000)
    app.session.overlays.put(Overlay("map", grid, cells, np.zeros(len(cells), np.float32)))
    before = app.colour_at((300, 300))
    app.session.overlays.put(Overlay("map", grid, cells, np.float32(cells < 250_000)))
    assert app.colour_at((300, 300))[2] < before[2] - 100
    assert tuple(app.colour_at((1500, 1000))) == tuple(before)
    assert list(app.window.viewer.layers) == layers
    assert layers[1].data.shape == (*grid.shape, 4)


def test_an_exported_picture_is_the_view_at_print_resolution(app, tmp_path):
    app.open(marked_slide(tmp_path / "a.tif"))
    app.session.overlays.put(Overlay("map", GRID, np.array([20]), np.zeros(1), BLUE))
    app.session.overlays.set_opacity(1)
    app.view.move((1000, 640), 0.5)
    save_picture(prepare_picture(app.workspace)(), tmp_path / "view.png")
    image, port = QImage(str(tmp_path / "view.png")), app.view.port
    picture, scale = as_array(image), 3600 / port.size[0]
    assert (image.width(), round(image.dotsPerMeterX() * 0.0254)) == (3600, 300)
    expected = port.to_screen(np.reshape(MARK, (2, 2))).ravel() * scale
    assert extent_of(red(picture)) == pytest.approx(expected, abs=2)
    assert tuple(picture[int(expected[1]) + 50, int(expected[2]) - 50]) == INK
    assert tuple(picture[int(expected[1]) + 50, int(expected[2]) + 50]) == (0, 0, 255)
    assert blue(picture[-500:, :900]).any(), "the legend"
    assert (picture[-150:, :900].max(axis=2) < 80).any(), "the scale bar"
