"""Making a detector's screen, and checking every shortcut against the float32 ensemble on held-out patches."""

from dataclasses import replace

import numpy as np

from histoview.detector.calibration import logit, sigmoid
from histoview.detector.experts import Panel
from histoview.detector.model import Detector
from histoview.detector.screen import Screen, Shortcuts
from histoview.encoders.compute import Compute, Precision
from histoview.encoders.runtime import chunks, encode
from histoview.evaluation.metrics import auc
from histoview.jobs.progress import Progress
from histoview.jobs.threads import overlapped

_AGREEMENT = 0.995
_AUC_LOSS = 0.004
_LOST = 0.01
_RESCORED = (0.2, 0.25, 0.35, 0.5)  # less would pass too, but leave more of the faint findings to the screen
_SPREADS_BELOW_A_CALL = 3  # of the screen's error: room for slides that are not like the held-out ones
_IN_A_FINDING = 0.25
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
    shortcuts = check_shortcuts(exact, half, screened, truth, _IN_A_FINDING)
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
    """The fastest way to score these held-out patches that keeps the calls, findings and AUC of `exact`.

    A patch is called tumour from probability 0.5, and is part of a finding from `threshold`.
    """
    highest = float(sigmoid(-_SPREADS_BELOW_A_CALL * np.std(logit(screened) - logit(exact))))
    floors = [min(float(np.quantile(screened, 1 - share)), highest) for share in _RESCORED]
    for floor in [*floors, None]:
        cleared = screened < (floor or 0)
        result = np.where(cleared, screened, half)
        tried = Shortcuts(
            floor=floor,
            rescored=1 - float(cleared.mean()),
            agreement=float(np.mean((result >= 0.5) == (exact >= 0.5))),
            auc_loss=(auc(truth, exact) or 0) - (auc(truth, result) or 0),
            sensitivity_loss=float(np.mean(exact[truth] >= threshold) - np.mean(result[truth] >= threshold)),
        )
        worth_it = floor is None or tried.rescored <= _WORTH_IT
        if (
            worth_it
            and tried.agreement >= _AGREEMENT
            and tried.auc_loss <= _AUC_LOSS
            and tried.sensitivity_loss <= _LOST
        ):
            return tried
    return Shortcuts(half=False)
