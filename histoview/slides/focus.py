"""Flagging patches that are out of focus."""

import cv2
import numpy as np

_MPP = 2.0  # fine enough to tell nuclei apart, and coarse enough to average away sensor and JPEG noise
_LEAST_SHARPNESS = 0.2
_LEAST_CONTRAST = 3.0
_COARSE_GAP = 4


def blurred(pixels: np.ndarray, mpp: float) -> np.ndarray:
    """Which patches (N, size, size, 3) are too blurred to show nuclei. Empty glass is not blurred."""
    return np.array([sharpness(patch, mpp) < _LEAST_SHARPNESS for patch in pixels], bool)


def sharpness(patch: np.ndarray, mpp: float) -> float:
    """Fine detail as a share of coarse detail, so that pale and dark stains compare. NaN if featureless."""
    shrink = max(round(_MPP / mpp), 1)
    if len(patch) < shrink * 4 * _COARSE_GAP:
        return np.nan
    green = cv2.extractChannel(patch, 1)
    green = cv2.resize(green, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    coarse = _curvature(green, _COARSE_GAP)
    return _curvature(green, 1) / coarse if coarse > _LEAST_CONTRAST else np.nan


def _curvature(green: np.ndarray, gap: int) -> float:
    """Root-mean-square difference between a pixel and the mean of those `gap` above and below it."""
    between = cv2.addWeighted(green[: -2 * gap], 0.5, green[2 * gap :], 0.5, 0)
    return cv2.norm(green[gap:-gap], between, cv2.NORM_L2) / between.size**0.5
