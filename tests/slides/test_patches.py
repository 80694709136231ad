import cv2
import numpy as np
import pytest

from histoview.slides.focus import blurred
from histoview.slides.grid import PatchSpec
from histoview.slides.patches import PatchReader
from histoview.slides.slide import open_slide
from histoview.slides.tissue import detect_tissue
from tests.support.slides import damage_tile, glass, texture, write_slide, write_sparse_slide

SPEC = PatchSpec(64, 1.0)
PIXELS = texture(256, 384)


def every_patch(path, spec=SPEC):
    with open_slide(path) as slide:
        reader = PatchReader(slide, spec)
        return reader, *reader.read(np.arange(np.prod(reader.grid.shape)))


def cut(pixels, size=64):
    return pixels.reshape(-1, size, pixels.shape[1] // size, size, 3).swapaxes(1, 2).reshape(-1, size, size, 3)


@pytest.mark.parametrize("mpp", [0.96, 1.0, 1.04])
def test_a_level_within_five_percent_is_read_as_it_is(tmp_path, mpp):
    reader, patches, ok = every_patch(write_slide(tmp_path / "a.tif", PIXELS, mpp, compression="zlib"))
    assert reader.grid.step == (64, 64) and ok.all()
    assert np.array_equal(patches, cut(PIXELS))


@pytest.mark.parametrize(
    ("mpp", "downsamples", "level"),
    [
        ((0.25, 0.25), (1, 4), 1),
        ((0.25, 0.25), (1, 2, 8), 1),
        ((0.5, 0.5), (1, 4), 0),
        ((0.4, 0.4), (1, 2, 4), 1),
        ((0.25, 0.5), (1, 2, 4), 1),
        ((2, 2), (1,), 0),
    ],
)
def test_any_scan_gives_the_same_physical_patches(tmp_path, mpp, downsamples, level):
    scan = cv2.resize(PIXELS, None, fx=1 / mpp[0], fy=1 / mpp[1], interpolation=cv2.INTER_CUBIC)
    path = write_slide(tmp_path / "a.tif", scan, mpp, downsamples=downsamples, compression="zlib")
    reader, patches, _ = every_patch(path)
    assert reader.level == level
    assert np.multiply(reader.grid.step, mpp) == pytest.approx(64)
    assert np.abs(patches - cut(PIXELS).astype(int)).mean() < 3


def test_the_grid_and_the_mask_start_at_the_bounds(tmp_path):
    pixels = glass(1024, 1280)
    pixels[256:448, 608:704] = texture(192, 96)
    with open_slide(write_sparse_slide(tmp_path / "a.tif", pixels, (512, 256, 512, 512))) as slide:
        reader = PatchReader(slide, PatchSpec(96))
        cells = detect_tissue(slide).patches(reader.grid)
        assert slide.bounds == (512, 256, 512, 512)
        assert reader.grid.corners(cells).tolist() == [[608, 256], [608, 352]]
        assert np.abs(reader.read(cells)[0] - cut(texture(192, 96), 96).astype(int)).mean() < 5
        assert (slide.read(0, 0, 0, 300, 300) == 255).all()


@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_a_corrupt_tile_costs_only_its_own_patches(tmp_path, compression):
    path = write_slide(tmp_path / "a.tif", PIXELS, tile=128, compression=compression)
    _, sound, _ = every_patch(path)
    damage_tile(path, 1, part=(0.5, 1))
    _, patches, ok = every_patch(path)
    assert np.flatnonzero(~ok).tolist() == [2, 3, 8, 9]
    assert np.array_equal(patches[ok], sound[ok])


@pytest.mark.parametrize("strength", [1, 0.3])
def test_blur_is_flagged_whatever_the_stain_strength(strength):
    pixels = (243 - (243.0 - PIXELS) * strength).astype(np.uint8)
    assert not blurred(cut(pixels, 128), 1.0).any()
    assert blurred(cut(cv2.GaussianBlur(pixels, (0, 0), 4), 128), 1.0).all()
    assert not blurred(cut(glass(128, 128), 128), 1.0).any()


def test_a_real_slide_is_sharp_until_it_is_blurred(shared):
    with open_slide(shared / "slides" / "CMU-1-Small-Region.svs") as slide:
        reader = PatchReader(slide, PatchSpec())
        patches, _ = reader.read(detect_tissue(slide).patches(reader.grid))
    assert not blurred(patches, 1.0).any()
    assert blurred(np.array([cv2.GaussianBlur(patch, (0, 0), 3) for patch in patches]), 1.0).mean() > 0.9
