import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from histoview.classifier.mosaic import colours_of, draw_mosaic
from histoview.classifier.recipe import MosaicRule
from histoview.slides.grid import Grid

PURPLE, PINK = (95, 55, 140), (235, 130, 190)


def flat(*runs):
    return np.concatenate([np.full((count, 16, 3), colour, np.uint8) for colour, count in runs])


@given(st.integers(1, 1500), st.integers(0, 9))
def test_it_takes_a_tenth_of_every_cluster_and_at_least_64(count, seed):
    colours = np.random.default_rng(seed).integers(0, 256, (count, 16, 3), np.uint8)
    clusters, chosen = draw_mosaic(colours, MosaicRule(), seed)
    wanted = min(count, max(64, count / 10))
    assert wanted <= chosen.sum() < wanted + 9
    assert all(chosen[clusters == cluster].mean() >= 0.1 for cluster in np.unique(clusters))


def test_a_rare_colour_is_in_the_mosaic_and_the_seed_decides_the_rest():
    colours = flat((PINK, 2000), (PURPLE, 2))
    first, again, other = (draw_mosaic(colours, MosaicRule(), seed)[1] for seed in (0, 0, 1))
    assert first[-2:].any() and (first == again).all() and (first != other).any()


def test_the_cellularity_filter_keeps_what_is_richest_in_haematoxylin():
    chosen = draw_mosaic(flat((PINK, 500), (PURPLE, 500)), MosaicRule(cellularity=0.5), 0)[1]
    assert (chosen[:500].sum(), chosen[500:].sum()) == (0, 50)


def test_colours_come_from_each_patchs_own_part_of_the_overview():
    overview = np.zeros((8, 16, 3), np.uint8)
    overview[4:, 8:12] = PURPLE
    colours = colours_of(overview, (400, 200), Grid((100, 0), (100, 100), (2, 4)), np.arange(8))
    assert (colours[5] == PURPLE).all() and not np.delete(colours, 5, 0).any()
