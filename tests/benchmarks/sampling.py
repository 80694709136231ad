"""Clustering and sampling 4.6 million x 512 features from disk, beside scikit-learn and SciPy on a tenth."""

import sys
import time

import numpy as np

from histoview.detector.clustering import cluster
from histoview.detector.recipe import SamplingRule
from histoview.detector.sampling import draw
from histoview.encoders.feature_rows import FeatureRows
from histoview.models.similarity import unit
from tests.benchmarks.harness import DATA, print_header, print_row, python

SLIDES, PATCHES, TUMOR = 400, 11_500, 38_000
FILES = [DATA / "features" / f"{number}.npy" for number in range(SLIDES)]


def made_up_features(patches):
    """Slide after slide: non-negative, from 40 overlapping kinds of tissue that each slide mixes its own way."""
    rng = np.random.default_rng(0)
    kinds = (rng.gamma(1, 0.5, 512) + rng.normal(0, 0.8, (40, 8)) @ rng.normal(0, 0.2, (8, 512))).astype(np.float32)
    noise = rng.normal(0, 0.4, (4 * PATCHES, 512)).astype(np.float32)
    while True:
        rows = kinds[rng.choice(40, patches, p=rng.dirichlet(np.ones(40)))] + noise[rng.choice(len(noise), patches)]
        yield rows.clip(0).astype(np.float16)


def write_features():
    FILES[0].parent.mkdir(parents=True, exist_ok=True)
    for path, features in zip(FILES, made_up_features(PATCHES), strict=False):
        np.save(path, features)


def tenth():
    return unit(np.concatenate([np.load(path, mmap_mode="r")[: PATCHES // 10] for path in FILES]))


def plain():
    from scipy.spatial.distance import jensenshannon
    from sklearn.cluster import KMeans

    started = time.perf_counter()
    rows = tenth()
    fitted = KMeans(10, random_state=0).fit(rows)
    jensenshannon(rows, fitted.cluster_centers_[fitted.labels_], axis=1)
    print(10 * (time.perf_counter() - started), fitted.inertia_)


def ours():
    found = cluster([FeatureRows(path, np.arange(PATCHES)) for path in FILES], SamplingRule(), 0)
    assert draw("B", found, TUMOR, SamplingRule(), np.random.default_rng(0)).sum() == TUMOR
    np.save(DATA / "centroids.npy", found.centroids)


def main():
    if not FILES[-1].exists():
        write_features()
    seconds, inertia = map(float, python("-m", __spec__.name, "plain").output.split())
    run = python("-m", __spec__.name, "ours")
    centroids = np.load(DATA / "centroids.npy")
    own = (1 - 2 * tenth() @ centroids.T + (centroids**2).sum(axis=1)).min(axis=1).sum(dtype=float)
    print_header("Work", "Baseline", "histoview", "Ratio", "Peak memory", "While keeping")
    times = (f"{seconds:.0f} s", f"{run.seconds:.1f} s", f"{seconds / run.seconds:.1f}x")
    print_row(
        "Clustering and sampling 4.6 million x 512",
        *times,
        f"{run.peak_gib:.2f} GiB",
        f"inertia {own / inertia - 1:+.2%}",
    )


if __name__ == "__main__":
    {"plain": plain, "ours": ours}[sys.argv[1]]() if sys.argv[1:] else main()
