"""Principal component analysis (PCA), in NumPy: importing scikit-learn would hold up a search or the window."""

import numpy as np


def principal_axes(centred: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The variances of points (N, D) along their first `count` principal axes, and those axes (D, count)."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return variances[::-1][:count].clip(0), axes[:, ::-1][:, :count]
