import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier

from histoview.detector import forest
from histoview.detector.calibration import PlattScaling, logit, sigmoid
from histoview.detector.experts import EnsembleOutput, possible_experts
from histoview.detector.fusion import METHODS, Fusion
from histoview.detector.partition import A, B, C
from histoview.detector.postprocessing import ValidationSlide, fit_postprocessing
from histoview.detector.prefilter import FLOORS, check_shortcuts
from histoview.detector.recipe import RECIPES
from histoview.errors import HistoviewError
from histoview.metrics.measures import auc
from histoview.slides.grid import Grid


def outputs(truth, rng, in_features=2.0, in_probabilities=2.0):
    features = rng.normal(size=(len(truth), 3, 20)) + in_features * truth[:, None, None] * (np.arange(20) < 3)
    probabilities = sigmoid(rng.normal(size=(len(truth), 3)) + in_probabilities * (truth[:, None] - 0.5))
    return EnsembleOutput(features.astype(np.float32), probabilities)


def validation(patients, **signal):
    rng, truth = np.random.default_rng(0), np.arange(36) < 12
    grid = Grid((0, 0), (32, 32), (6, 6))
    return [
        ValidationSlide(
            f"p{n}", True, grid, (1, 1), np.arange(36), np.where(truth, A, B), outputs(truth, rng, **signal)
        )
        for n in range(patients)
    ]


def decision_for(slides, recipe="default"):
    return fit_postprocessing(slides, ("A v B", "A v C", "A v B+C"), RECIPES[recipe], 32, 0)[0]


def test_the_stored_forest_votes_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    inputs, truth = rng.normal(size=(300, 5)).astype(np.float32), rng.random(300) < 0.3
    reference = RandomForestClassifier(max_depth=24, min_samples_leaf=5, class_weight="balanced", random_state=1)
    expected = reference.fit(inputs, truth).predict_proba(-inputs)[:, 1]
    np.testing.assert_allclose(forest.vote(forest.grow(inputs, truth, 1), -inputs), expected, atol=1e-6)


@pytest.mark.parametrize("name", METHODS)
def test_every_fusion_finds_a_planted_signal(name):
    rng, truth = np.random.default_rng(0), np.arange(200) % 2 == 0
    assert auc(truth, Fusion.fit(name, outputs(truth, rng), truth, 0)(outputs(truth, rng))) > 0.93


@pytest.mark.parametrize("name", METHODS)
def test_every_fusion_takes_a_lone_expert(name):
    truth = np.arange(60) % 2 == 0
    three = outputs(truth, np.random.default_rng(0))
    one = EnsembleOutput(three.features[:, :1], three.probabilities[:, :1])
    scores = Fusion.fit(name, one, truth, 0)(one)
    assert scores.min() >= 0 and scores.max() <= 1 and auc(truth, scores) > 0.7


def test_an_unknown_fusion_is_named():
    with pytest.raises(HistoviewError, match="no fusion 'M9'"):
        Fusion("M9")


def test_the_votes_the_mean_and_gelu_are_the_papers():
    some = EnsembleOutput(np.linspace(-3, 3, 12, dtype=np.float32).reshape(1, 3, 4), np.array([[0.9, 0.6, 0.0]]))
    assert (Fusion("M0")(some)[0], Fusion("mean")(some)[0]) == pytest.approx((2 / 3, 0.5))
    gelu = torch.nn.functional.gelu(torch.from_numpy(some.features.mean(axis=1)), approximate="tanh")
    np.testing.assert_allclose(METHODS["M4"].inputs(some), gelu, atol=1e-6)


def test_a_forest_is_scored_out_of_fold_and_the_mean_stays_with_few_patients():
    decision = decision_for(validation(3, in_features=0, in_probabilities=0))
    assert all(score.auc < 0.7 for score in decision.fusions)
    assert decision.fusion == "mean"


def test_a_clearly_better_fusion_replaces_the_mean():
    decision = decision_for(validation(10, in_probabilities=0.5))
    assert decision.fusion in ("M2", "M3", "M4")


def test_the_papers_fusion_gives_way_when_it_cannot_be_fitted():
    assert decision_for(validation(1), "paper").fusion == "mean"


def test_calibration_recovers_the_real_prevalence():
    rng = np.random.default_rng(0)
    truth = rng.random(40_000) < 0.02
    balanced_odds = 2 * (rng.normal(size=len(truth)) + 2 * (truth - 0.5))
    fitted = PlattScaling.fit(balanced_odds, truth)
    assert (fitted.slope, fitted.intercept) == pytest.approx((1, logit(0.02)), abs=0.15)


def test_only_the_experts_that_can_exist_are_trained():
    assert possible_experts(np.array([A, B, C]), False) == ["A v B", "A v C", "A v B+C"]
    assert possible_experts(np.array([A, C]), False) == ["A v C"]
    assert possible_experts(np.array([A, B, C]), True) == ["A v B+C"]


def test_a_shortcut_that_changes_calls_is_dropped():
    rng = np.random.default_rng(0)
    odds = rng.normal(-4, 2.5, 4000)
    exact, truth = sigmoid(odds), rng.random(4000) < sigmoid(odds)
    close, noise = sigmoid(odds + rng.normal(0, 0.3, 4000)), rng.random(4000)

    def tried(own):
        return [(np.where(own >= floor, exact, own), own >= floor) for floor in FLOORS]

    kept = check_shortcuts(exact, exact, truth, tried(close))
    assert kept.half and kept.rescored < 0.4 and kept.agreement >= 0.995
    assert check_shortcuts(exact, exact, truth, tried(noise / 5)).floor is None
    assert not check_shortcuts(exact, close, truth, tried(noise / 5)).half
