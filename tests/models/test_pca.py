import numpy as np
import pytest
from sklearn.decomposition import PCA

from histoview.models.pca import principal_axes


def test_the_axes_are_scikit_learns_with_the_widest_first():
    points = np.random.default_rng(0).normal(size=(500, 4)) * (1, 5, 0.1, 3)
    theirs = PCA(2).fit(points)
    variances, axes = principal_axes(points - points.mean(axis=0), 2)
    assert variances == pytest.approx(theirs.explained_variance_ * 499 / 500)
    assert np.abs(theirs.components_ @ axes) == pytest.approx(np.eye(2), abs=1e-6)
