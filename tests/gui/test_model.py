import threading

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.gui.background import Runner
from histoview.gui.model import reshaping
from histoview.gui.model.overlays import Overlays
from histoview.gui.model.units import area_text, length_text, round_length
from histoview.gui.model.view import Viewport
from histoview.slides.grid import Grid
from histoview.workflows.interface.legends import Categories, Ramp
from histoview.workflows.interface.overlay import Overlay

GRID = Grid((100, 100), (10.0, 10.0), (2, 2))
points = st.tuples(st.integers(0, 100), st.integers(0, 100)).map(lambda point: np.array(point, float))


@given(points, points, st.floats(0.001, 8), st.floats(0, 360), st.floats(0.2, 0.3))
def test_a_viewport_keeps_true_lengths_and_can_be_undone(first, second, zoom, angle, mpp_y):
    port = Viewport((5e4, 7e4), zoom, angle, mpp=(0.25, mpp_y))
    assert port.to_slide(port.to_screen(first)) == pytest.approx(first, abs=1e-6)
    on_screen = np.hypot(*(port.to_screen(first) - port.to_screen(second)))
    assert on_screen / zoom * 0.25 == pytest.approx(np.hypot(*((first - second) * port.mpp)), abs=1e-6)


@given(st.lists(points, min_size=3, max_size=8), points)
def test_reshaping_always_gives_a_valid_outline(corners, to):
    shape = reshaping.enclosed(np.array(corners))
    if shape.is_empty:
        return
    corner, side = reshaping.nearest_corner(shape, to, 200), reshaping.nearest_side(shape, to, 200)
    changed = (
        reshaping.move_corner(shape, corner, to),
        reshaping.insert_corner(shape, side, to),
        reshaping.remove_corner(shape, corner),
    )
    assert shapely.is_valid(changed).all()


def test_measures_read_naturally():
    assert [length_text(length, True) for length in (7.25, 200, 999.7, 2150)] == [
        "7.25 µm",
        "200 µm",
        "1 mm",
        "2.15 mm",
    ]
    assert (area_text(900, True), area_text(2.5e6, True), area_text(2e6, False)) == (
        "900 µm²",
        "2.5 mm²",
        "2,000,000 px²",
    )
    assert [round_length(length) for length in (0.3, 7, 149, 200)] == pytest.approx([0.2, 5, 100, 200])


def test_categories_and_unscored_patches_are_told_apart_from_no_patch():
    overlay = Overlay(
        "sets", GRID, np.array([0, 1, 3]), np.array([1, np.nan, -1]), Categories(("A", "B"), ("red", "blue"))
    )
    picture = overlay.picture()
    assert picture[0, 0].tolist() == [0, 0, 255, 255]
    assert picture[..., 3].tolist() == [[255, 255], [0, 0]]
    places = ((105, 105), (115, 105), (105, 115), (99, 105))
    assert [overlay.describe(*place) for place in places] == ["B", "unscored", None, None]


def test_the_choice_and_threshold_of_a_map_outlast_the_slide():
    overlays = Overlays()
    maps = [Overlay(name, GRID, np.arange(2), np.zeros(2), Ramp(0, 0)) for name in "ab"]
    for _ in range(2):
        overlays.remove(*overlays.names)
        for overlay in maps:
            overlays.put(overlay)
        if overlays.style.threshold is None:
            overlays.choose("b")
            overlays.restyle(threshold=0.3)
    assert (overlays.current.name, overlays.style.threshold) == ("b", 0.3)
    assert overlays.current.picture(overlays.style)[..., 3].max() == 0


def test_the_runner_drops_a_late_answer_and_reports_errors(qtbot):
    answers, dropped, errors = [], [], []
    runner, started, finish = Runner(errors.append), threading.Event(), threading.Event()

    def slow():
        started.set()
        finish.wait(30)
        return "old"

    runner.run("key", slow, answers.append, discard=dropped.append)
    started.wait(30)
    runner.run("key", lambda: "new", answers.append)
    runner.run("other", lambda: 1 / 0)
    finish.set()
    qtbot.waitUntil(lambda: runner.idle and bool(dropped))
    assert (answers, dropped, type(errors[0])) == (["new"], ["old"], ZeroDivisionError)
    runner.close()
