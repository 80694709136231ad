import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from histoview.detector.partition import NONE, A, B, C, partition

COVER = np.array([0, 0.05, 0.1, 1])


def sets(cover=COVER, tumor=True, exhaustive=True, overlap=0.1):
    return partition(np.array(cover), tumor=tumor, exhaustive=exhaustive, overlap=overlap).tolist()


def test_a_little_tumour_is_neither_a_nor_b():
    assert sets() == [B, NONE, A, A]


def test_partial_outlines_give_no_b():
    assert sets(exhaustive=False) == [NONE, NONE, A, A]


def test_any_overlap_counts_at_zero_but_none_does_not():
    assert sets(overlap=0) == [B, A, A, A]


def test_a_tiny_lesion_keeps_its_best_patch():
    assert sets([0, 0.01, 0.03]) == [B, NONE, A]


def test_only_a_benign_slide_gives_c():
    assert sets([0, 0], tumor=False) == [C, C]
    assert sets([0, 0], tumor=True) == sets([0, 0], tumor=None) == [NONE, NONE]


@given(st.lists(st.floats(0, 1), min_size=1), st.floats(0, 1), st.floats(0, 1))
def test_raising_the_overlap_only_shrinks_a(cover, one, other):
    low, high = (np.array(sets(cover, overlap=overlap)) for overlap in sorted([one, other]))
    assert np.all((low == A) >= (high == A))
    assert np.array_equal(low == B, high == B)
