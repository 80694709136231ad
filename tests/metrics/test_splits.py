from hypothesis import given
from hypothesis import strategies as st

from histoview.metrics.splits import a_fifth, folds

SLIDES = st.lists(st.tuples(st.sampled_from([f"p{n}" for n in range(30)]), st.sampled_from("abc")), min_size=1)


def test_a_fifth_is_stratified():
    chosen = a_fifth([(f"t{n}", "tumor") for n in range(3)] + [(f"n{n}", "normal") for n in range(50)], 0)
    assert sorted(patient[0] for patient in chosen) == ["n"] * 10 + ["t"]


@given(SLIDES, st.integers(2, 5))
def test_each_patient_is_in_one_fold(slides, count):
    dealt = folds(slides, count, 0)
    assert sorted(patient for fold in dealt for patient in fold) == sorted({patient for patient, _ in slides})
    assert max(map(len, dealt)) - min(map(len, dealt)) <= 1


@given(SLIDES)
def test_the_order_of_the_slides_changes_nothing(slides):
    assert a_fifth(slides, 1) == a_fifth(slides[::-1], 1)
