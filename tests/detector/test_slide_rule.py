import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.detector.calibration import sigmoid
from histoview.detector.rule_fitting import LabelledMap, at_sensitivity, fit_rule
from histoview.detector.slide_rule import TumorMap
from histoview.errors import HistoviewError
from histoview.slides.grid import Grid
from tests.support.results import plain_rule

GRID, CELLS = Grid((100, 200), (500, 500), (10, 10)), np.arange(100)
RULE = plain_rule(250, level=1.5)


def map_of(hot, background=0.001):
    values = np.full(100, background, np.float32)
    values[list(hot)] = list(hot.values())
    return TumorMap(GRID, (0.5, 0.5), CELLS, values, 250)


def findings(found, rule=RULE):
    return [lesion for lesion in rule.lesions(found) if not lesion.faint]


def noisy(rng, side, lesion=0, noise=2.0, finer=1):
    """Benign tissue with false alarms, and a square lesion `lesion` patches wide. `finer` cells span a patch."""
    values = sigmoid(rng.normal(-4.5, noise, (side, side)))
    values[2 : 2 + lesion, 2 : 2 + lesion] = rng.uniform(0.7, 1, (lesion, lesion))
    values = values.repeat(finer, 0).repeat(finer, 1).astype(np.float32)
    grid = Grid((0, 0), (240 / finer,) * 2, values.shape)
    return TumorMap(grid, (1, 1), np.arange(values.size), values.ravel(), 240)


def fitted(rng, lesions=(3,) * 30, statistic="lesion", **options):
    slides = []
    for lesion in (*lesions, *[0] * 30):
        benign = np.ones((20, 20), bool)
        benign[2 : 2 + lesion, 2 : 2 + lesion] = False
        slides.append(LabelledMap(noisy(rng, 20, lesion, **options), lesion > 0, benign.ravel()))
    return fit_rule(slides, statistic)


@pytest.mark.parametrize("lesions", [(3,) * 30, (1,) * 30])
def test_ten_times_the_benign_tissue_is_no_more_likely_to_be_flagged(lesions):
    rng = np.random.default_rng(0)
    rule, _ = fitted(rng, lesions)
    small, large = ([noisy(rng, side) for _ in range(100)] for side in (20, 64))
    flagged = [np.mean([rule.call(each)[1] for each in slides]) for slides in (small, large)]
    assert flagged[1] <= flagged[0] <= rule.false_flags + 0.05
    assert np.mean([len(findings(each, rule)) for each in large]) <= 0.5
    assert rule.call(noisy(rng, 64, lesion=3))[1]


def test_a_fifth_of_benign_slides_may_be_flagged_only_where_a_tenth_misses_tumour():
    clear, hard = (fitted(np.random.default_rng(1), (size,) * 30)[0] for size in (3, 1))
    assert (clear.false_flags, clear.validation.found, clear.validation.cleared) == (0.1, 30, 30)
    assert (hard.false_flags, hard.validation.cleared >= 24) == (0.2, True)
    assert clear.caveats == []


def test_one_patch_flags_a_slide_where_benign_tissue_never_gives_its_like():
    rng = np.random.default_rng(2)
    rule, _ = fitted(rng, noise=0.2)
    assert [rule.call(noisy(rng, 60, lesion, noise=0.2))[1] for lesion in (1, 0)] == [True, False]


def test_one_patch_is_offered_however_many_broad_peaks_outweigh_it():
    broad = {row * 10 + column: 0.13 for row in range(10) for column in range(7)}
    found = map_of(broad | {49: 0.95})
    assert not RULE.call(found)[1] and not findings(found)
    assert shapely.box(4600, 2200, 5100, 2700).equals(RULE.lesions(found)[-1].geometry)


def test_a_finer_map_of_the_same_tissue_gives_the_same_call_and_size():
    rule, _ = fitted(np.random.default_rng(3))
    coarse, fine = (noisy(np.random.default_rng(4), 20, lesion=3, finer=finer) for finer in (1, 5))
    assert rule.strength(fine) == pytest.approx(rule.strength(coarse), abs=0.05)
    assert [each.area_mm2 for each in findings(fine, rule)] == [each.area_mm2 for each in findings(coarse, rule)]


@pytest.mark.parametrize("statistic", ["lesion", "share"])
def test_a_sensitivity_can_be_asked_for(statistic):
    rule, strengths = fitted(np.random.default_rng(5), (1, 2, 3) * 10, statistic)
    eager = at_sensitivity(rule, strengths, 0.95)
    assert rule.validation.cleared >= 24 > eager.validation.cleared
    assert eager.validation.found == 29 and eager.threshold < rule.threshold
    with pytest.raises(HistoviewError, match=r"such as 0\.95, not 95"):
        at_sensitivity(rule, strengths, 95)


def test_few_validation_slides_and_patches_are_said_plainly():
    rule, _ = fitted(np.random.default_rng(6), (3, 3))
    few, rough = rule.model_copy(update={"tumor_patches": 6}).caveats
    assert few.startswith("Too few validation slides (2 with tumour, 30 benign)") and rough.endswith("number 6.")
    assert rule.validation.sensitivity == "100% (2 of 2; 95% CI 34–100%)"


def test_neighbours_add_to_a_finding_and_corners_join():
    big, lone = RULE.lesions(map_of({0: 0.7, 1: 0.6, 12: 0.6, 77: 0.8}))[:2]
    assert (big.cells[0], len(big.cells), big.faint, lone.cells.tolist(), lone.faint) == (0, 3, False, [77], True)
    assert (big.area_mm2, big.diameter_mm) == pytest.approx((3 * 0.25**2, np.hypot(0.75, 0.5)))


def test_patches_that_do_not_touch_are_measured_apart():
    first, second = RULE.lesions(map_of({41: 0.99, 42: 0.3, 53: 0.95}))[:2]
    assert (first.cells.tolist(), second.cells.tolist()) == ([41], [53])


def test_a_finding_ends_at_the_edge_of_the_scan():
    lesion = RULE.lesions(map_of({98: 0.9, 99: 0.9}), scanned=(100, 200, 4700, 4800))[0]
    assert lesion.geometry.bounds == (4100, 4700, 4700, 4800)
    assert lesion.area_mm2 == pytest.approx(0.3 * 0.05)


def test_a_haze_neither_adds_up_to_a_finding_nor_to_the_size_of_one():
    assert not RULE.call(map_of({}, background=0.05))[1]
    assert [each.cells.tolist() for each in findings(map_of({41: 0.95, 42: 0.7}, background=0.05))] == [[41, 42]]


def test_unscored_patches_are_no_finding_and_hide_none():
    assert [each.cells.tolist() for each in findings(map_of({5: np.nan, 6: 0.9, 7: 0.8}))] == [[6, 7]]


@given(st.dictionaries(st.integers(0, 99), st.floats(0.02, 1), max_size=90))
def test_the_call_the_probability_and_the_findings_tell_one_story(hot):
    found = map_of(hot)
    (chance, flagged), lesions = RULE.call(found), RULE.lesions(found)
    assert flagged == (chance >= RULE.threshold) and not (flagged and lesions[0].faint)
    assert [each.score for each in lesions] == sorted((each.score for each in lesions), reverse=True)
    assert lesions[0].score == chance
    owned = np.concatenate([peak.cells for peak in found.peaks]).tolist()
    assert len(owned) == len(set(owned)) and set(np.flatnonzero(found.probability > 0.5)) <= set(owned)
    assert all(len(shapely.get_parts(each.geometry.buffer(1))) == 1 for each in lesions)
