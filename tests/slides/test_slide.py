import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openslide
import psutil
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from histoview.errors import MissingSlideError, NoResolutionError, SlideError
from histoview.slides import tiff_tiles
from histoview.slides.slide import open_slide
from histoview.slides.source import BadTileError
from tests.support.slides import damage_tile, texture, write_huge_slide, write_slide

PIXELS = texture(700, 900)


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    """Lossless, with small tiles, and read without OpenSlide."""
    path = tmp_path_factory.mktemp("exact") / "a.ome.tif"
    tifffile.imwrite(path, PIXELS, tile=(64, 48), compression="zlib")
    with open_slide(path) as slide:
        yield slide


def by_openslide(path, level, x, y, width, height):
    with openslide.OpenSlide(path) as slide:
        scale = round(slide.level_downsamples[level])
        return np.asarray(slide.read_region((x * scale, y * scale), level, (width, height)))[..., :3]


@given(st.integers(-300, 1000), st.integers(-300, 800), st.integers(1, 300), st.integers(1, 300))
def test_any_region_is_the_picture_padded_with_white(exact, x, y, width, height):
    padded = np.pad(PIXELS, ((300, 400), (300, 400), (0, 0)), constant_values=255)
    expected = padded[y + 300 : y + 300 + height, x + 300 : x + 300 + width]
    assert np.array_equal(exact.read(0, x, y, width, height), expected)


@pytest.mark.parametrize("aperio", [False, True])
@pytest.mark.parametrize("region", [(0, 100, 37, 700, 600), (0, 256, 256, 256, 256), (1, 200, 100, 250, 250)])
def test_direct_tiles_match_openslide(tmp_path, monkeypatch, aperio, region):
    path = write_slide(tmp_path / "a.tif", PIXELS, downsamples=(1, 2), aperio=aperio)
    expected = by_openslide(path, *region)
    monkeypatch.delattr(openslide.OpenSlide, "read_region")
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(*region), expected)


def test_direct_rgb_jpeg_matches_openslide_on_a_real_slide(shared, monkeypatch):
    path = shared / "slides" / "CMU-1-Small-Region.svs"
    expected = by_openslide(path, 0, 0, 0, 2220, 2967)
    monkeypatch.delattr(openslide.OpenSlide, "read_region")
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(0, 0, 0, *slide.size), expected)


def test_threads_share_a_slide_whose_cache_keeps_overflowing(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff_tiles.TileFile.__init__, "__defaults__", (50_000,))
    path = write_slide(tmp_path / "a.tif", PIXELS, tile=64)
    whole = by_openslide(path, 0, 0, 0, 900, 700)
    corners = np.random.default_rng(0).integers(0, 600, (200, 2))
    with open_slide(path) as slide, ThreadPoolExecutor(4) as pool:
        regions = pool.map(lambda corner: slide.read(0, *corner, 90, 90), corners)
        for (x, y), region in zip(corners, regions, strict=True):
            assert np.array_equal(region, whole[y : y + 90, x : x + 90])


@pytest.mark.parametrize("aperio", [False, True])
def test_a_missing_resolution_is_asked_for(tmp_path, aperio):
    path = write_slide(tmp_path / "unknown.tif", PIXELS, None, aperio=aperio)
    with open_slide(path) as slide, pytest.raises(NoResolutionError, match=r"unknown\.tif.*mpp"):
        slide.require_mpp()
    with open_slide(path, 0.5) as slide:
        assert slide.require_mpp() == (0.5, 0.5)


@pytest.mark.parametrize("mpp", [0, -1, 250, float("nan")])
def test_an_absurd_resolution_cannot_be_given(tmp_path, mpp):
    with pytest.raises(NoResolutionError, match="must be from"):
        open_slide(write_slide(tmp_path / "a.tif", PIXELS), mpp)


@pytest.mark.parametrize("tile", [None, (256, 256)])
@pytest.mark.parametrize(
    ("per_unit", "unit", "mpp"),
    [
        (20_000, "CENTIMETER", (0.5, 0.5)),
        (50_800, "INCH", (0.5, 0.5)),
        (200_000, "CENTIMETER", None),
        (72, "INCH", None),
        (96, "INCH", None),
        (300, "INCH", None),
        (1, "NONE", None),
    ],
)
def test_units_agree_and_implausible_tags_do_not_count(tmp_path, tile, per_unit, unit, mpp):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, tile=tile, resolution=(per_unit,) * 2, resolutionunit=unit)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.mpp == mpp


def test_an_implausible_resolution_is_quoted(tmp_path):
    with (
        open_slide(write_slide(tmp_path / "a.tif", PIXELS, 0.05)) as slide,
        pytest.raises(NoResolutionError, match=r"implausible resolution, 0\.05"),
    ):
        slide.require_mpp()


def test_uneven_downsamples_are_picked(tmp_path):
    with open_slide(write_huge_slide(tmp_path / "a.tif", 12_815, (1, 4, 16, 64))) as slide:
        assert slide.levels[1].downsample > 4 and slide.levels[3].downsample > 64.07
        assert [slide.level_for(wanted) for wanted in (0.5, 3.5, 4, 60, 64, 1000)] == [0, 0, 1, 2, 3, 3]


@pytest.mark.parametrize(("side", "downsamples"), [(150_000, (1, 32)), (12_288, (1,))])
def test_a_thumbnail_takes_little_memory(tmp_path, side, downsamples):
    with open_slide(write_huge_slide(tmp_path / "a.tif", side, downsamples)) as slide:
        tracemalloc.start()
        thumbnail = slide.thumbnail(512)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert thumbnail.shape == (512, 512, 3) and peak < 100e6
    assert (thumbnail[..., 1] < 190).mean() == pytest.approx(0.25, abs=0.04)


def test_a_thumbnail_from_partial_decoding_shows_the_picture(tmp_path):
    path = write_slide(tmp_path / "a.tif", PIXELS[:640, :800], downsamples=(1,))
    with open_slide(path) as slide:
        expected = PIXELS[:640, :800].reshape(80, 8, 100, 8, 3).mean(axis=(1, 3))
        assert np.abs(slide.thumbnail(100) - expected).mean() < 4


def test_closed_slides_leave_no_file_open(tmp_path):
    path = write_slide(tmp_path / "a.tif", PIXELS)
    slides = [open_slide(path) for _ in range(5)]
    for slide in slides:
        slide.read(0, 10, 10, 50, 50)
        slide.close()
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
    with pytest.raises(SlideError, match="closed"):
        slides[0].read(0, 10, 10, 50, 50)


@pytest.mark.parametrize("part", [(0, 1), (0.5, 1), (0.4, 0.6)])
@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_a_damaged_tile_is_never_decoded_in_silence(tmp_path, compression, part):
    path = write_slide(tmp_path / "a.tif", PIXELS, compression=compression)
    expected = by_openslide(path, 0, 0, 0, 256, 256)
    damage_tile(path, 1, part=part)
    with open_slide(path) as slide:
        with pytest.raises(BadTileError, match=r"a\.tif"):
            slide.read(0, 256, 0, 256, 256)
        assert np.array_equal(slide.read(0, 0, 0, 256, 256), expected)


@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_a_slide_that_vanishes_is_missing_and_not_damaged(tmp_path, compression):
    path = write_slide(tmp_path / "a.tif", PIXELS, compression=compression)
    with open_slide(path) as slide:
        path.write_bytes(b"")
        path.unlink()
        with pytest.raises(MissingSlideError, match="drive"):
            slide.read(0, 0, 0, 256, 256)
