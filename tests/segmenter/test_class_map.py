import cv2
import numpy as np
import pytest
import shapely

from histoview.segmenter.class_map import class_outlines, overlap_with
from histoview.segmenter.sampling import UNLABELLED, repeated, strata
from histoview.slides.fine_map import MapWriter

SIZE, STEP = (8000, 5000), (8, 8)
TISSUE, DISC = shapely.box(80, 80, 7920, 4920), shapely.Point(3844, 3844).buffer(800, 64)


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    """A disc of one class in tissue of another, on the corner at which four blocks meet."""
    disc = cv2.circle(np.zeros((625, 1000), np.uint8), (480, 480), 100, 1, -1)
    maps = np.stack([disc, 1 - disc]) * np.pad(np.ones((605, 980)), 10)
    with MapWriter(("disc", "around"), SIZE, STEP) as writer:
        writer.paint(0, 0, maps)
        return writer.save(tmp_path_factory.mktemp("map") / "map.ome.tif", (1, 1))


def test_outlines_are_smooth_and_whole_across_blocks(fine):
    disc, around = class_outlines(fine, SIZE, 2)
    assert (len(disc.geoms), len(around.geoms), len(around.geoms[0].interiors)) == (1, 1, 1)
    assert disc.hausdorff_distance(DISC) < 10
    assert disc.length < 1.08 * DISC.length  # a staircase is 1.27 times as long
    assert around.area == pytest.approx(TISSUE.area - DISC.area, rel=0.002)


def test_overlap_counts_labelled_tissue_alone(fine):
    strip = shapely.box(0, 0, 8000, 500)
    matrix = overlap_with(fine, SIZE, 2, [DISC, strip])
    assert matrix[0, 0] == pytest.approx(DISC.area, rel=0.01)
    assert matrix[1].tolist() == pytest.approx([0, strip.intersection(TISSUE).area])


def test_a_rare_class_gets_the_patches_that_it_shares_however_small_it_is():
    cover = np.array([[1, 0, 0]] * 20 + [[0.7, 0.3, 0], [0, 0, 0.01], [0.02, 0, 0], [0, 0, 0]])
    assert strata(cover, 0.1).tolist() == [0] * 20 + [1, 2, UNLABELLED, UNLABELLED]


def test_patients_share_the_repeats_of_a_rare_class_equally():
    shown = repeated(np.arange(5), np.array([0, 0, 0, 0, 1]), 13, np.random.default_rng(0))
    assert np.bincount(shown).tolist() == [2, 2, 2, 2, 5]
