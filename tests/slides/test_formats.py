import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from histoview.errors import MissingSlideError, SlideError
from histoview.slides.slide import open_slide
from tests.support.slides import texture, write_slide

PIXELS = texture(300, 420)


def whole(path):
    with open_slide(path) as slide:
        return slide.read(0, 0, 0, *slide.size)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
        {"bigtiff": True, "byteorder": ">"},
        {"tile": (128, 128), "compression": "zstd"},
        {"tile": (128, 128), "compression": "jpeg2000", "compressionargs": {"reversible": True}},
        {"planarconfig": "separate", "rowsperstrip": 64},
        {"planarconfig": "separate", "tile": (128, 128), "ome": True},
    ],
    ids=str,
)
def test_lossless_tiff_layouts(tmp_path, options):
    data = PIXELS.transpose(2, 0, 1) if "planarconfig" in options else PIXELS
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", **options)
    assert np.array_equal(whole(tmp_path / "a.tif"), PIXELS)


@pytest.mark.parametrize("name", ["a.tif", "a.jpg"])
def test_jpeg_as_image_editors_save_it(tmp_path, name):
    Image.fromarray(PIXELS).save(tmp_path / name, compression="jpeg", quality=95, dpi=(300, 300))
    assert np.abs(whole(tmp_path / name) - PIXELS.astype(int)).mean() < 4
    with open_slide(tmp_path / name) as slide:
        assert slide.mpp is None


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparent_is_white(tmp_path, name):
    rgba = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    rgba[:100] = 0
    Image.fromarray(rgba).save(tmp_path / name)
    pixels = whole(tmp_path / name)
    assert (pixels[:100] == 255).all() and np.array_equal(pixels[100:], PIXELS[100:])


def test_ome_tiff_has_its_pyramid_and_physical_size(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.3}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(PIXELS, tile=(128, 128), subifds=2, metadata=sizes)
        for factor in (2, 4):
            tiff.write(PIXELS[::factor, ::factor], tile=(128, 128), subfiletype=1)
        tiff.write(PIXELS[:50, :50], metadata={"Name": "label"})
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert (slide.vendor, slide.mpp) == ("ome-tiff", (0.25, 0.3))
        assert [level.downsample for level in slide.levels] == [1, 2, 4]
        assert np.array_equal(slide.read(2, 0, 0, 105, 75), PIXELS[::4, ::4])


def test_imagej_resolution(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, resolution=(2, 2), metadata={"unit": "micron"})
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.mpp == (0.5, 0.5)


@pytest.mark.parametrize("shape", [(4, 64, 64), (3, 64, 64), (64, 64)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_fluorescence_is_refused_by_name(tmp_path, shape, dtype):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.ones(shape, dtype), photometric="minisblack", tile=(32, 32))
    with pytest.raises(SlideError, match="fluorescence"):
        open_slide(tmp_path / "a.ome.tif")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.svs", b"", "empty"),
        ("a.svs", b"<html>Not found</html>", "not a slide"),
        ("a.tif", b"II*\0\xff\xff\xff\x7f", "damaged"),
        ("a.png", b"\x89PNG", "damaged"),
        ("a.mrxs", b"\xff\xd8\xff\xe0 a preview", "data folder"),
        ("a.vsi", b"II*\0", "Export it"),
    ],
)
def test_what_is_no_slide_is_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SlideError, match=f"{name}.*{cause}"):
        open_slide(tmp_path / name)


def test_a_missing_slide(tmp_path):
    with pytest.raises(MissingSlideError, match=r"gone\.svs"):
        open_slide(tmp_path / "gone.svs")


def test_an_oversized_picture_is_refused_from_its_header(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(PIXELS).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 50_000, 50_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(SlideError, match="too many for a PNG"):
        open_slide(path)


def test_oversized_tiles_are_refused(tmp_path):
    path = write_slide(tmp_path / "a.tif", PIXELS)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[1].tags["TileWidth"].overwrite(8_000_000)
    with pytest.raises(SlideError, match="tiles over"):
        open_slide(path)


@pytest.fixture(scope="module", params=["jpeg", "strips"])
def sound(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "a.tif"
    if request.param == "jpeg":
        write_slide(path, PIXELS, tile=128)
    else:
        tifffile.imwrite(path, PIXELS, compression="zlib", rowsperstrip=64)
    return path, path.read_bytes()


@given(st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=3), st.floats(0.01, 1.5))
def test_a_mangled_file_gives_pixels_or_a_slide_error(sound, changes, kept):
    path, original = sound
    data = bytearray(original)
    for place, value in changes.items():
        data[place] = value
    path.write_bytes(data[: int(len(data) * kept)])
    with suppress(SlideError), open_slide(path) as slide:
        assert slide.read(0, 0, 0, 200, 200).shape == (200, 200, 3)


def test_real_slides(shared):
    folder = shared / "slides"
    dicom = folder / "CMU-1-Small-Region-dicom"
    with open_slide(folder / "CMU-1-Small-Region.svs") as svs:
        expected = svs.read(0, 900, 900, 400, 400)
        assert svs.associated("macro").shape == (431, 1280, 3)
    for path in [dicom, *dicom.iterdir()]:
        with open_slide(path) as slide:
            assert slide.mpp == pytest.approx((0.499, 0.499))
            assert np.abs(slide.read(0, 900, 900, 400, 400) - expected.astype(int)).mean() < 8  # re-encoded
    with open_slide(folder / "tcga-cr-7395-01a-01-ts1.svs") as slide:
        assert (slide.size, slide.mpp, len(slide.levels)) == ((4443, 3567), None, 2)
        assert slide.read(1, 1000, 900, 64, 64)[..., 1].mean() < 150
