from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from histoview.errors import HistoviewError
from histoview.slides.fine_map import MapWriter
from histoview.slides.grid import Grid
from histoview.slides.tiling import CORE, PatchMeans, Tiling


@given(
    st.sampled_from([32, 50, 96, 256, 700]),
    st.floats(0.5, 4.2),
    st.tuples(st.integers(0, 900), st.integers(0, 900)),
    st.sets(st.integers(0, 34), min_size=1),
)
def test_tiles_cover_every_patch_and_a_map_of_places_pools_to_its_centre(size, pixel, origin, cells):
    grid, cells = Grid(origin, (size * pixel,) * 2, (5, 7)), np.array(sorted(cells))
    tiling = Tiling(SimpleNamespace(grid=grid, pixel=(pixel, pixel)), cells)
    means = PatchMeans(tiling)
    for tile in tiling.tiles:
        row, column = divmod(tile, tiling.grid.shape[1])
        x, y = ((start * CORE + np.arange(4, CORE, 8)) * pixel for start in (column, row))
        assert len(means.add(tile, np.float32(np.meshgrid(x, y)))[0])
    np.testing.assert_allclose(means.of(), grid.centres(cells), atol=1 + pixel / 2)


def test_a_fine_map_is_read_back_at_the_level_that_fits(tmp_path):
    values = np.random.default_rng(0).random((2, 300, 700))
    with MapWriter(["tumor", "<stroma>"], (5600, 4000), (8, 8)) as writer:
        writer.paint(200, 0, values[:, :, :333])
        writer.paint(200, 333, values[:, :, 333:])
        fine = writer.save(tmp_path / "a.ome.tif", (0.5, 0.5))
    pixels, grid = fine.read((2000, 1600, 2800, 2400), 100)
    assert grid == Grid((2000, 1600), (8, 8), (100, 100))
    np.testing.assert_array_equal(pixels, np.rint(values[:, :100, 250:350] * 255))
    whole, grid = fine.read((-50, -50, 9000, 9000), 300)
    assert (whole.shape, grid.step, whole[:, :50].max(), round(whole[:, 50:].mean() / 255, 2)) == (
        (2, 125, 175),
        (32, 32),
        0,
        0.5,
    )
    fine.path.write_bytes(fine.path.read_bytes()[:2000])
    with pytest.raises(HistoviewError, match="damaged"):
        fine.read((0, 0, 5600, 4000), 1000)


@pytest.mark.parametrize("down", [False, True])
def test_tiles_that_disagree_are_blended_and_a_border_on_which_they_agree_stays_sharp(tmp_path, down):
    def across_the_seam(first, second):
        with MapWriter(["tumor"], (64, 64), (1, 1)) as writer:
            for start, values in ((32, second), (0, first)):
                rimmed = np.tile(values, (34, 1))
                place = (start, 0, rimmed.T[None]) if down else (0, start, rimmed[None])
                writer.paint_tile(*place, np.ones((32, 32), bool))
            (pixels,), _ = writer.save(tmp_path / "a.ome.tif", (1, 1)).read((0, 0, 64, 64), 64)
        return np.diff((pixels.T if down else pixels)[5] / 255)

    assert across_the_seam(np.full(34, 0.2), np.full(34, 0.6)).max() == pytest.approx(0.4 / 8, abs=0.005)
    assert across_the_seam(np.repeat([0.2, 0.6], [33, 1]), np.repeat([0.2, 0.6], [1, 33]))[31] == pytest.approx(0.4)
