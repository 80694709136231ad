import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.detector.lesions import SlideRule, confident_level
from histoview.slides.grid import Grid

GRID, CELLS = Grid((100, 200), (500, 500), (10, 10)), np.arange(100)
STRICT = SlideRule(patch_threshold=0.3, slide_threshold=0.85)


def probabilities(hot):
    values = np.full(100, 0.001, np.float32)
    values[list(hot)] = list(hot.values())
    return values


@pytest.mark.parametrize("rule", [STRICT, SlideRule(statistic="share", patch_threshold=0.99)])
def test_a_lesion_of_one_confident_patch_is_listed_and_flags_its_slide(rule):
    values = probabilities({34: 0.95})
    (lesion,) = rule.lesions(GRID, (0.5, 0.5), CELLS, values)
    assert lesion.geometry.equals(shapely.box(2100, 1700, 2600, 2200))
    assert rule.call(GRID, CELLS, values)[1]


def test_one_doubtful_patch_does_not_flag_it():
    assert not STRICT.call(GRID, CELLS, probabilities({34: 0.6}))[1]


def test_neighbours_add_to_a_lesion_and_corners_join():
    values = probabilities({0: 0.7, 1: 0.6, 12: 0.6, 77: 0.8})
    big, lone = STRICT.lesions(GRID, (0.5, 0.5), CELLS, values)
    assert (big.cells[0], len(big.cells), lone.cells.tolist()) == (0, 3, [77])
    assert (big.area_mm2, big.diameter_mm) == pytest.approx((3 * 0.25**2, np.hypot(0.75, 0.5)))
    assert STRICT.call(GRID, CELLS, values)[0] == pytest.approx(big.score)


def test_unscored_patches_are_no_lesion_and_hide_none():
    assert len(STRICT.lesions(GRID, (1, 1), CELLS, probabilities({5: np.nan, 6: 0.8}))) == 1


def test_a_low_threshold_neither_joins_neighbours_nor_adds_to_their_size():
    haze = dict.fromkeys(range(30, 60), 0.03)
    values = probabilities(haze | {41: 0.95, 42: 0.6, 43: 0.1, 46: 0.8, 99: 0.05})
    first, second, speck = SlideRule(patch_threshold=0.016).lesions(GRID, (1, 1), CELLS, values)
    assert (first.cells.tolist(), second.cells.tolist()) == ([41, 42], [46])
    assert 43 in first.margin
    assert [lesion.faint for lesion in (first, second, speck)] == [False, False, True]


def test_a_shallow_dip_does_not_split_a_lesion():
    (lesion,) = STRICT.lesions(GRID, (1, 1), CELLS, probabilities({41: 0.99, 42: 0.4, 43: 0.95}))
    assert sorted(lesion.cells) == [41, 42, 43]


@given(st.dictionaries(st.integers(0, 99), st.floats(0.02, 1), min_size=1, max_size=90))
def test_every_patch_over_the_threshold_has_one_finding_and_the_best_gives_the_slide_its_probability(hot):
    rule, values = SlideRule(patch_threshold=0.016), probabilities(hot)
    lesions = rule.lesions(GRID, (1, 1), CELLS, values)
    assert sorted(np.concatenate([np.r_[each.cells, each.margin] for each in lesions])) == sorted(hot)
    assert set(np.flatnonzero(values >= 0.9)) <= {cell for each in lesions if not each.faint for cell in each.cells}
    chance, flagged = rule.call(GRID, CELLS, values)
    assert chance == pytest.approx(max(lesion.score for lesion in lesions))
    assert not (flagged and lesions[0].faint)


@given(st.sets(st.integers(0, 99), min_size=1))
def test_lesions_cover_exactly_the_patches_over_the_threshold(hot):
    lesions = STRICT.lesions(GRID, (1, 1), CELLS, probabilities(dict.fromkeys(hot, 0.5)))
    assert sorted(np.concatenate([lesion.cells for lesion in lesions])) == sorted(hot)
    assert all(lesion.geometry.is_valid and lesion.geometry.area == len(lesion.cells) * 500**2 for lesion in lesions)


@pytest.mark.parametrize(("highest", "level"), [(0.1, 0.9), (0.92, 0.96), (0.9999, 0.99)])
def test_confident_means_above_all_benign_slides_but_within_reach(highest, level):
    assert confident_level([probabilities({}), probabilities({3: highest})]) == pytest.approx(level)
