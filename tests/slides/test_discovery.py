import os
import shutil

import pytest
import tifffile

from histoview.errors import MissingSlideError
from histoview.slides.discovery import find_slides, is_slide, slide_identity, slide_name, slide_stamp
from tests.support.slides import texture, write_slide

PIXELS = texture(300, 300)


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def write_dicom(path, series):
    """Only as much of a whole-slide DICOM file as tells its series."""
    path.parent.mkdir(exist_ok=True)
    referenced = b"\x20\x00\x0e\x00UI\x04\x009.99"
    own = b"\x20\x00\x0e\x00UI\x04\x00" + series + b"\x20\x00\x10\x00"
    path.write_bytes(bytes(128) + b"DICM" + b"1.2.840.10008.5.1.4.1.1.77.1.6" + referenced + own)


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_slides([folder])]


def test_a_search_skips_what_accompanies_slides(tmp_path):
    slides = "a.1.SVS a.2.svs b.tif c.mrxs deep/er/d.ndpi e.png f.isyntax soft_tissue.tif"
    touch(tmp_path, slides)
    touch(
        tmp_path,
        "._b.tif .cache/x.tif b.xml b.png b_small.jpg b_tissue.tif x_mask.tif thumbnail.png Thumbs.db",
    )
    touch(tmp_path, "masks/b.tif c/Slidedat.ini c/Data0000.dat c/preview.tif patches/1.png __MACOSX/a.svs")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert found(tmp_path) == slides.split()
    assert [slide_name(path) for path in find_slides([tmp_path])[:2]] == ["a.1", "a.2"]


def test_a_folder_of_pictures_is_a_folder_of_slides(tmp_path):
    touch(tmp_path, "a.png sub/b.jpg a_mask.png")
    assert found(tmp_path) == ["a.png", "sub/b.jpg"]


def test_named_files_pass_through_once(tmp_path):
    touch(tmp_path, "a.svs x_mask.tif")
    named = [tmp_path / name for name in ("gone.svs", "x_mask.tif", "a.svs")]
    assert find_slides([*named, tmp_path]) == named


def test_a_dicom_series_is_one_slide(tmp_path):
    for name, series in {"s.1/a.dcm": b"1.11", "s.1/IM2": b"1.11", "mix/a.dcm": b"1.12"}.items():
        write_dicom(tmp_path / name, series)
    for name in ("mix/b.dcm", "mix/c.dcm"):
        write_dicom(tmp_path / name, b"1.13")
    touch(tmp_path, "s.1/DICOMDIR")
    series = tmp_path / "s.1"
    assert found(tmp_path) == ["mix/a.dcm", "mix/b.dcm", "s.1"]
    assert find_slides([series / "a.dcm", series / "IM2", series]) == [series / "a.dcm"]
    assert slide_name(series) == "s.1"
    assert is_slide(series) and is_slide(series / "IM2") and not is_slide(tmp_path / "mix")
    assert slide_identity(series) == slide_identity(series / "a.dcm") != slide_identity(tmp_path / "mix/a.dcm")


def test_the_real_dicom_series_is_one_slide(shared):
    assert found(shared / "slides") == [
        "CMU-1-Small-Region-dicom",
        "CMU-1-Small-Region.svs",
        "tcga-cr-7395-01a-01-ts1.svs",
    ]


def test_only_slides_are_claimed(tmp_path):
    assert is_slide(write_slide(tmp_path / "slide.tif", PIXELS))
    tifffile.imwrite(tmp_path / "plain.tif", PIXELS)
    tifffile.imwrite(tmp_path / "grey.tif", PIXELS[..., 0], tile=(64, 64))
    touch(tmp_path, "broken.tif a.png a.xml a.dcm")
    for name in ("plain.tif", "grey.tif", "broken.tif", "a.png", "a.xml", "a.dcm", "gone.svs", ""):
        assert not is_slide(tmp_path / name)


def test_identity_follows_content_and_the_stamp_any_replacement(tmp_path):
    path = write_slide(tmp_path / "a.tif", PIXELS)
    identity, stamp = slide_identity(path), slide_stamp(path)
    assert slide_identity(shutil.copy(path, tmp_path / "b.svs")) == identity
    moved = path.rename(tmp_path / "c.tif")
    assert slide_stamp(moved) == stamp
    os.utime(moved, (0, 0))
    assert slide_stamp(moved) != stamp
    assert slide_identity(write_slide(moved, texture(300, 300, seed=1))) != identity
    with pytest.raises(MissingSlideError):
        slide_stamp(path)


def test_a_mirax_slide_changes_with_its_data_folder(tmp_path):
    touch(tmp_path, "a.mrxs a/Slidedat.ini a/Data0000.dat")
    before = slide_stamp(tmp_path / "a.mrxs")
    (tmp_path / "a" / "Data0000.dat").write_bytes(b"other")
    assert slide_stamp(tmp_path / "a.mrxs") != before
    assert find_slides([tmp_path / "a"]) == [tmp_path / "a.mrxs"]
