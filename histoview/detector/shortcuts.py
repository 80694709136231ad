"""Making a detector's screen, and checking every shortcut against the float32 ensemble on held-out patches."""

from dataclasses import replace

import numpy as np

from histoview.detector.calibration import logit, sigmoid
from histoview.detector.experts import Panel
from histoview.detector.model import Detector
from histoview.detector.screen import Screen, Shortcuts
from histoview.encoders.compute import Compute, Precision
from histoview.encoders.runtime import chunks, encode, overlapped
from histoview.evaluation.metrics import auc
from histoview.jobs.progress import Progress

AGREEMENT = 0.995
AUC_LOSS = 0.005
_MISSED = 0.002  # the share of calls that the screen may change; reduced precision needs the rest
_WORTH_IT = 0.7
_FOLDS = 5


_QUANTISED_ON = 128


def with_shortcuts(
    detector: Detector, pixels: np.ndarray, truth: np.ndarray, compute: Compute, progress: Progress
) -> Detector:
    from histoview.encoders.cpu import CpuRuntime, quantised

    card = detector.card

    def ensemble(precision: Precision) -> np.ndarray:
        panel = Panel(detector.experts, card.patches.size, card.recipe.views, replace(compute, precision=precision))
        parts = chunks(np.arange(len(pixels)), panel.runtimes[0])
        scores = overlapped(lambda rows: detector.probability(panel(pixels[rows])), parts, panel.runtimes[0].threads)
        return np.concatenate([next(scores) for _ in progress.each("Checking shortcuts", parts)])

    exact, half = ensemble("float32"), ensemble("auto")
    examples = pixels[np.random.default_rng(card.seed).permutation(len(pixels))[:_QUANTISED_ON]]
    graph = quantised(detector.experts[-1].encoder, examples, progress)
    head, screened = distil(encode(CpuRuntime(graph, "int8"), pixels), exact)
    shortcuts = check_shortcuts(exact, half, screened, truth, card.decision.rule.patch_threshold)
    return replace(detector, card=card.model_copy(update={"shortcuts": shortcuts}), screen=Screen(graph, head))


def distil(features: np.ndarray, ensemble: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A screen's head, and the probability for each patch from a head that was fitted without it."""
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import cross_val_predict

    ridge = RidgeCV(alphas=np.geomspace(1, 1e4, 9)).fit(features, logit(ensemble))
    fixed = RidgeCV(alphas=[ridge.alpha_])
    unseen = cross_val_predict(fixed, features, logit(ensemble), cv=min(_FOLDS, len(features)))
    return np.append(ridge.coef_, ridge.intercept_).astype(np.float32), sigmoid(unseen)


def check_shortcuts(
    exact: np.ndarray, half: np.ndarray, screened: np.ndarray, truth: np.ndarray, threshold: float
) -> Shortcuts:
    """The fastest way to score these held-out patches that keeps the calls and the AUC of `exact`.

    The screen must also pass on every patch that is more likely tumour than not, so that no finding is lost.
    """
    calls = exact >= threshold
    passed = np.sort(screened[calls])
    floor = float(passed[min(int(_MISSED * len(exact)), len(passed) - 1)]) if len(passed) else threshold
    floor = min(floor, threshold, float(screened[exact >= 0.5].min(initial=1)))
    options = [(True, floor), (False, floor)] if np.mean(screened >= floor) < _WORTH_IT else []
    for use_half, its_floor in [*options, (True, None)]:
        cleared = screened < (its_floor or 0)
        result = np.where(cleared, screened, half if use_half else exact)
        agreement = float(np.mean((result >= threshold) == calls))
        loss = (auc(truth, exact) or 0) - (auc(truth, result) or 0)
        if agreement >= AGREEMENT and loss <= AUC_LOSS:
            rescored = 1 - float(cleared.mean())
            return Shortcuts(half=use_half, floor=its_floor, rescored=rescored, agreement=agreement, auc_loss=loss)
    return Shortcuts(half=False, agreement=1, auc_loss=0)
