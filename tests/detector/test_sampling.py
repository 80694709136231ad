import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from sklearn.cluster import KMeans

from histoview.detector.clustering import Clustering, cluster
from histoview.detector.recipe import SamplingRule
from histoview.detector.sampling import apportion, draw, z_bins
from histoview.encoders.feature_rows import FeatureRows


def clustered(tmp_path, features, **rule):
    """Split over two files, as two slides would be."""
    parts = []
    for number, some in enumerate(np.array_split(features, 2)):
        np.save(tmp_path / f"{number}.npy", some)
        parts.append(FeatureRows(tmp_path / f"{number}.npy", np.arange(len(some))))
    return cluster(parts, SamplingRule(**rule), seed=0)


def blobs(count=3000):
    rng = np.random.default_rng(0)
    centres = rng.gamma(1, 1, (10, 64))
    return (centres[rng.integers(10, size=count)] + rng.normal(0, 0.4, (count, 64))).clip(0).astype(np.float16)


def unit(features):
    return features.astype(float) / np.linalg.norm(features.astype(float), axis=1, keepdims=True)


def made_up(sizes, dispersions, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes).astype(np.uint8)
    z = np.random.default_rng(seed).normal(0, 1.5, len(labels))
    return Clustering(np.zeros((len(sizes), 1)), labels, np.array(dispersions, float)[labels], z)


def drawn(clustering, count, **rule):
    return draw("B", clustering, count, SamplingRule(**rule), np.random.default_rng(0))


@pytest.mark.parametrize("offset", [0, -1])
def test_dispersion_is_scipys_divergence(tmp_path, offset):
    features = blobs() + np.float16(offset)
    found, rows = clustered(tmp_path, features), unit(features)
    shift = max(0, -rows.min())
    expected = jensenshannon((rows + shift).clip(0), (found.centroids[found.cluster] + shift).clip(0), axis=1) ** 2
    np.testing.assert_allclose(found.dispersion, expected, atol=5e-6)


def test_clusters_are_as_tight_as_scikit_learns_and_z_is_standard(tmp_path):
    found, rows = clustered(tmp_path, blobs(), distance="euclidean"), unit(blobs())
    np.testing.assert_allclose(
        found.dispersion, np.linalg.norm(rows - found.centroids[found.cluster], axis=1), atol=1e-4
    )
    assert np.sum(found.dispersion**2) <= 1.01 * KMeans(10, random_state=0).fit(rows).inertia_
    np.testing.assert_allclose([found.means(found.z), found.means(found.z**2)], [[0] * 10, [1] * 10], atol=1e-3)


def test_a_few_identical_patches_still_cluster(tmp_path):
    found = clustered(tmp_path, np.ones((4, 8), np.float16))
    assert np.isfinite(found.z).all()
    assert drawn(found, 3).sum() == 3


def test_quotas_follow_dispersion_or_are_equal():
    clustering = made_up([1000, 1000, 1000], [1, 2, 3])
    assert np.bincount(clustering.cluster[drawn(clustering, 120)]).tolist() == [20, 40, 60]
    assert np.bincount(clustering.cluster[drawn(clustering, 120, quota="equal")]).tolist() == [40, 40, 40]


def test_what_a_cluster_cannot_give_goes_to_the_others():
    clustering = made_up([1000, 1000, 30], [1, 2, 3])
    assert np.bincount(clustering.cluster[drawn(clustering, 120)]).tolist() == [30, 60, 30]


def test_a_quota_is_spread_evenly_over_the_bins():
    clustering = made_up([2000], [1])
    there = np.bincount(z_bins(clustering.z), minlength=18)
    taken = np.bincount(z_bins(clustering.z[drawn(clustering, 200)]), minlength=18)
    assert np.ptp(taken[taken < there]) <= 1
    assert np.all(taken >= np.minimum(there, taken.max() - 1))


def test_the_end_bins_are_open():
    assert z_bins(np.array([-9, -3, -0.5, 0, 14.5, 99])).tolist() == [0, 0, 2, 3, 17, 17]


@pytest.mark.parametrize("method", ["cluster", "random"])
def test_a_cluster_that_is_left_out_gives_nothing(method):
    clustering = made_up([100, 100], [1, 1])
    assert np.bincount(clustering.cluster[drawn(clustering, 150, method=method, leave_out=("B0",))]).tolist() == [
        0,
        100,
    ]


@given(st.lists(st.tuples(st.integers(0, 60), st.floats(0, 9)), min_size=1, max_size=10), st.integers(0, 400))
def test_the_sample_has_exactly_the_size_of_a_or_all_there_is(clusters, count):
    sizes, dispersions = map(np.array, zip(*clusters, strict=True))
    assert drawn(made_up(sizes, dispersions), count).sum() == min(count, sizes.sum())
    assert np.all(apportion(count, dispersions, sizes) <= sizes)
