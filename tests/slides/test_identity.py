import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from histoview.errors import MissingSlideError, SlideError
from histoview.slides import identity
from histoview.slides.identity import image_identity
from tests.support.slides import damage_tile, glass, texture, tissue_on_glass, write_slide


def exact(path, pixels, **options):
    return image_identity(write_slide(path, pixels, compression="zlib", **options))


def test_an_image_is_the_same_in_any_lossless_container(tmp_path):
    pixels = tissue_on_glass()
    Image.fromarray(pixels).save(tmp_path / "c.png")
    other = exact(tmp_path / "elsewhere/b.tif", pixels, mpp=0.5, downsamples=(1, 3), tile=128, software="another")
    assert exact(tmp_path / "a.tif", pixels) == other == image_identity(tmp_path / "c.png")


def test_a_rescan_or_one_changed_spot_is_another_image(tmp_path):
    pixels = tissue_on_glass()
    spotted = pixels.copy()
    spotted[700:703, 1000:1003] = 0
    images = pixels, spotted, cv2.resize(pixels, None, fx=2, fy=2)
    assert len({exact(tmp_path / f"{n}.tif", image) for n, image in enumerate(images)}) == 3


def test_large_slides_that_are_nearly_all_glass_differ(tmp_path):
    found = set()
    for seed in range(2):
        pixels = glass(6144, 6144)
        pixels[3000:3500, 1000:1500] = texture(500, 500, seed)
        found.add(image_identity(write_slide(tmp_path / f"{seed}.tif", pixels, downsamples=(1,))))
    assert len(found) == 2


def test_the_identity_is_the_same_in_every_version(tmp_path):
    pixels = (np.arange(300 * 70_000 * 3, dtype=np.uint32) % 251).astype(np.uint8).reshape(300, 70_000, 3)
    assert exact(tmp_path / "whole.tif", pixels[:, :300], downsamples=(1,)) == "6ca1fa58685c30d60d81"
    assert exact(tmp_path / "sampled.tif", pixels, downsamples=(1,)) == "43d831409d037a85f457"


def test_it_is_remembered_until_the_file_changes(tmp_path, monkeypatch):
    path = write_slide(tmp_path / "a.tif", tissue_on_glass())
    first = image_identity(path)
    with monkeypatch.context() as patch:
        patch.delattr(identity, "open_slide")
        assert image_identity(path) == first
    shutil.copy(write_slide(tmp_path / "b.tif", tissue_on_glass(seed=1)), path)
    assert image_identity(path) != first


def test_a_damaged_tile_is_borne_and_an_unreadable_slide_is_an_error(tmp_path):
    path = write_slide(tmp_path / "a.tif", tissue_on_glass())
    damage_tile(path, 5)
    assert image_identity(path)
    with pytest.raises(MissingSlideError):
        image_identity(tmp_path / "gone.tif")
    path.write_bytes(b"not a slide")
    with pytest.raises(SlideError):
        image_identity(path)
