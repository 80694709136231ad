import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from histoview.metrics import measures as metrics
from histoview.metrics.bootstrap import Interval, interval, score_intervals


def scored(count, seed=0, decimals=2):
    random = np.random.default_rng(seed)
    truth = random.random(count) < 0.2
    return truth, (1 / (1 + np.exp(1 - 2 * truth - random.normal(size=count)))).round(decimals)


@pytest.mark.parametrize("weights", [None, np.arange(500) % 4])
def test_rankings_and_curves_agree_with_scikit_learn(weights):
    truth, score = scored(500)
    given = {"y_true": truth, "y_score": score, "sample_weight": weights}
    assert metrics.auc(truth, score, weights) == pytest.approx(reference.roc_auc_score(**given))
    assert metrics.average_precision(truth, score, weights) == pytest.approx(reference.average_precision_score(**given))
    roc = metrics.roc_curve(truth, score, weights)
    np.testing.assert_allclose([roc.x, roc.y, roc.thresholds], reference.roc_curve(**given, drop_intermediate=False))
    curve = metrics.precision_recall_curve(truth, score, weights)
    np.testing.assert_allclose([curve.y[::-1], curve.x[::-1]], reference.precision_recall_curve(**given)[:2])


@pytest.mark.parametrize("balanced", [False, True])
def test_calls_agree_with_scikit_learn(balanced):
    truth, score = scored(500)
    calls = metrics.confusion(truth, score, 0.5)
    calls = calls.balanced() if balanced else calls
    given = {
        "y_true": truth,
        "y_pred": score >= 0.5,
        "sample_weight": metrics.balancing_weights(truth) if balanced else None,
    }
    for name in ("accuracy", "precision", "recall", "f1"):
        assert getattr(calls, name) == pytest.approx(getattr(reference, f"{name}_score")(**given))
    assert calls.specificity == pytest.approx(reference.recall_score(**given, pos_label=False))


def test_calibration():
    truth, score = scored(500)
    curve = metrics.reliability_curve(truth, score)
    np.testing.assert_allclose([curve.observed, curve.predicted], calibration_curve(truth, score, n_bins=15))
    assert metrics.expected_calibration_error([0, 0, 1, 0], [0.1, 0.1, 1, 1]) == pytest.approx((0.1 + 0.5) / 2)


def test_several_classes_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(4, size=200), random.dirichlet(np.ones(4), 200)
    called = probabilities.argmax(axis=1)
    assert (metrics.confusion_matrix(truth, called, 4) == reference.confusion_matrix(truth, called)).all()
    expected = reference.roc_auc_score(truth, probabilities, multi_class="ovr")
    assert metrics.macro_auc(truth, np.c_[probabilities, np.zeros(200)]) == pytest.approx(expected)


@pytest.mark.parametrize(("truth", "score"), [([0, 0], [0.1, 0.2]), ([], [])])
def test_one_class_gives_no_auc(truth, score):
    assert metrics.auc(truth, score) is None
    assert metrics.roc_curve(truth, score) is None
    assert metrics.confusion(truth, score, 0.5).balanced().accuracy is None
    assert score_intervals(truth, score, range(len(truth)), 0.5, rounds=5)["auc"] == Interval(None)


def test_unscored_items_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        metrics.auc([0, 1], [0.1, np.nan])


def test_histograms_give_the_intervals_that_resampling_every_patch_does():
    truth, score = scored(8000, decimals=9)
    patients = np.arange(8000) % 30
    quick = score_intervals(truth, score, patients, 0.4, rounds=60)
    slow = {
        "auc": lambda w: metrics.auc(truth, score, w),
        "average_precision": lambda w: metrics.average_precision(truth, score, w),
        "calibration_error": lambda w: metrics.expected_calibration_error(truth, score, w),
        "balanced_f1": lambda w: metrics.confusion(truth, score, 0.4, w).balanced().f1,
    }
    for name, measure in slow.items():
        assert vars(quick[name]) == pytest.approx(vars(interval(measure, patients, rounds=60)), abs=1e-3)


def test_more_patches_of_the_same_patients_do_not_narrow_the_interval():
    truth, score = scored(60)
    patients = np.array([f"p{n}" for n in range(60)])
    once, often = (score_intervals(*(a.repeat(n) for a in (truth, score, patients)), 0.5, 200)["auc"] for n in (1, 5))
    assert once.low < once.value < once.high
    assert vars(often) == pytest.approx(vars(once))


def test_the_interval_of_a_mean_is_the_textbook_one_and_needs_two_patients():
    values = np.random.default_rng(0).normal(size=400)
    found = interval(lambda w: np.average(values, weights=w), np.arange(400))
    assert found.high - found.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert interval(np.sum, ["p", "p"]) == Interval(2)
