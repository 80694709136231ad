import threading
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import ImageCms

from histoview.slides.colour import ToScreen
from histoview.slides.pyramid import Pyramid, Region
from histoview.slides.slide import open_slide
from histoview.slides.tile_cache import Tile
from histoview.slides.tile_loader import TileLoader
from tests.support.slides import damage_tile, write_slide


@pytest.fixture(scope="module")
def pixels():
    return cv2.resize(np.random.default_rng(0).integers(0, 256, (8, 40, 3), np.uint8), (4400, 704))


def pyramid_of(folder, pixels, cache_bytes=2**26, **options):
    return closing(Pyramid(open_slide(write_slide(folder / "a.tif", pixels, **options)), cache_bytes))


@pytest.mark.parametrize("downsamples", [(1,), (1, 4), (1, 2, 4, 8, 16)])
def test_levels_are_a_factor_of_two_apart_whatever_the_file_holds(tmp_path, pixels, downsamples):
    with pyramid_of(tmp_path, pixels, downsamples=downsamples) as pyramid:
        assert [level.downsample for level in pyramid.levels] == [1, 2, 4, 8]
        assert [pyramid.level_for(downsample) for downsample in (0.2, 1.8, 1.99, 4, 100)] == [0, 0, 1, 2, 3]
        for index, level in enumerate(pyramid.levels):
            expected = cv2.resize(pixels, (level.width, level.height), interpolation=cv2.INTER_AREA)[7:80, 201:540]
            assert np.abs(pyramid.read(Region(index, 201, 7, 339, 73)) - expected.astype(int)).mean() < 3


def test_a_glimpse_is_never_blank_and_the_loader_sharpens_it(tmp_path, pixels):
    with pyramid_of(tmp_path, pixels, compression="zlib") as pyramid:
        region, drained = pyramid.region(0, (4000, 300, 9000, 9000)), threading.Event()
        expected = pixels[region.y :, region.x :]
        assert 0 < np.abs(pyramid.glimpse(region) - expected.astype(int)).mean() < 3
        TileLoader(pyramid, drained.set, print).want(pyramid.missing(region))
        assert drained.wait(30)
        assert np.array_equal(pyramid.glimpse(region), expected)


def test_the_cache_keeps_to_its_bytes(tmp_path, pixels):
    with pyramid_of(tmp_path, pixels, cache_bytes=10**6, compression="zlib") as pyramid:
        assert np.array_equal(pyramid.read(Region(0, 0, 0, 4400, 704)), pixels)
        assert 0 < pyramid.cache.bytes <= 10**6


def test_a_damaged_tile_is_marked_and_its_neighbour_still_shows(tmp_path, pixels):
    damage_tile(write_slide(tmp_path / "a.tif", pixels), 0)
    with closing(Pyramid(open_slide(tmp_path / "a.tif"))) as pyramid:
        seen = pyramid.read(Region(0, 0, 0, 512, 256))
        assert pyramid.damaged == {Tile(0, 0, 0)}
        assert np.abs(seen[:, 256:] - pixels[:256, 256:512].astype(int)).mean() < 3


def test_a_colour_profile_is_applied_and_a_damaged_one_is_reported():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_is_blue = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    red = np.full((2, 2, 3), (200, 0, 0), np.uint8)
    assert ToScreen(red_is_blue)(red)[0, 0] == pytest.approx((0, 0, 200), abs=3)
    assert ToScreen(b"nonsense")(red) is red
    assert "damaged" in ToScreen(b"nonsense").problem
