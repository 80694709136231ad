import cv2
import numpy as np

from histoview.slides.perceptual import near_duplicates, perceptual_hash
from histoview.slides.slide import open_slide
from tests.support.slides import glass, recompressed, tissue_on_glass, write_slide


def are_copies(first, second):
    return any(near_duplicates([perceptual_hash(first)], [perceptual_hash(second)]))


def test_a_recompressed_or_halved_slide_is_a_copy(tmp_path):
    pixels = tissue_on_glass((2048, 1536), (300, 200, 900, 700))
    original = write_slide(tmp_path / "a.svs", pixels, aperio=True)
    assert are_copies(original, recompressed(original, tmp_path / "b.tif", quality=40))
    halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert are_copies(original, write_slide(tmp_path / "c.tif", halved, mpp=2))


def test_sections_that_share_a_silhouette_are_not_copies(tmp_path):
    paths = [
        write_slide(tmp_path / f"{n}.tif", tissue_on_glass((3072, 2048), (900, 900, 300, 300), n)) for n in range(4)
    ]
    assert not any(near_duplicates(list(map(perceptual_hash, paths))))


def test_a_slide_without_texture_has_no_hash(tmp_path):
    pixels = glass(512, 512)
    pixels[100:400, 100:400] = (200, 120, 180)
    assert perceptual_hash(write_slide(tmp_path / "flat.tif", pixels)) is None


def test_the_hash_is_the_same_in_every_version(tmp_path):
    y, x = np.indices((256, 256))
    pixels = np.repeat(((x * x * 7 + y * y * 13 + x * y) % 199).astype(np.uint8)[..., None], 3, axis=2)
    found = perceptual_hash(write_slide(tmp_path / "a.tif", pixels, compression="zlib"))
    assert (int(found, 16) ^ 0x951DF6CA53F06ED2E062753CF8F9B571B9675C01B3BDDCC7EC2CB37DAE6CC244).bit_count() <= 1


def test_near_duplicates_are_found_among_thousands():
    rng = np.random.default_rng(0)
    hashes = [rng.bytes(32).hex() for _ in range(3000)]
    near = f"{int(hashes[70], 16) ^ sum(1 << bit for bit in range(0, 256, 8)):064x}"
    assert list(near_duplicates([*hashes, near])) == [(hashes[70], near)]
    assert not any(near_duplicates(hashes, []))


def test_a_real_slide_is_known_as_dicom_and_not_as_the_next_section(shared, tmp_path):
    svs = shared / "slides/CMU-1-Small-Region.svs"
    assert are_copies(svs, shared / "slides/CMU-1-Small-Region-dicom")
    with open_slide(svs) as slide:
        pixels = slide.read(0, 0, 0, *slide.size)
    turn = cv2.getRotationMatrix2D((1110, 1480), 1, 1)
    laid_again = cv2.warpAffine(pixels, turn, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    assert not are_copies(svs, write_slide(tmp_path / "next.tif", laid_again))
