import pytest

from histoview.metrics.overlap import MapOutcome, OverlapScores


def slide(patient, areas, unmapped=0):
    outlined = {truth: 1 for truth, _ in areas}
    return MapOutcome(patient, patient, "ok", None, None, {}, areas=areas, outlined=outlined, unmapped=unmapped)


def test_dice_and_iou_pool_the_pixels_of_all_slides():
    slides = [slide("p", {("a", "a"): 6, ("a", "b"): 2}), slide("q", {("b", "b"): 4, ("b", "a"): 1, ("a", "a"): 1})]
    found = OverlapScores(slides, ("a", "b")).as_json()
    assert found["iou"] == pytest.approx({"a": 7 / 10, "b": 4 / 7})
    assert found["dice"] == pytest.approx({"a": 14 / 17, "b": 8 / 11})
    assert found["mean_iou"] == pytest.approx((7 / 10 + 4 / 7) / 2)
    assert found["classes"]["a"]["iou"]["low"] < 0.7 < found["classes"]["a"]["iou"]["high"]
    assert found["classes"]["b"]["iou"]["low"] is None  # one patient has it


def test_a_class_never_learnt_scores_nothing_and_one_never_outlined_is_not_scored():
    scores = OverlapScores([slide("p", {("a", "a"): 3, ("a", "b"): 1, ("c", "a"): 2}, unmapped=2)], ("a", "b"))
    assert scores.as_json()["iou"] == {"a": 0.5, "b": None, "c": 0}
    assert scores.values()["mean_iou"] == 0.25
    said = " ".join(scores.cautions())
    assert "can only miss them: c." in said
    assert "left out of the means: b." in said
    assert "25% of the outlined area" in said


def test_the_slides_of_a_patient_are_resampled_together():
    slides = [slide("p", {("a", "a"): 1}), slide("p", {("a", "b"): 1})]
    assert OverlapScores(slides, ("a", "b")).means["mean_iou"].low is None
