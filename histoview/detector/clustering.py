"""k-means on a subset, then one streamed pass that gives every patch its cluster and its dispersion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from histoview.detector.recipe import SamplingRule
from histoview.encoders.compute import cores
from histoview.encoders.feature_rows import FeatureRows, gather
from histoview.encoders.runtime import overlapped
from histoview.jobs.progress import SILENT, Progress

_FITTED_ON = 30_000
_ROWS_A_JOB = 8192
_ROWS_IN_CACHE = 256
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Clustering:
    """For each patch of one set, in the order given: its cluster, its dispersion and that as a z-score."""

    centroids: np.ndarray
    cluster: np.ndarray
    dispersion: np.ndarray
    z: np.ndarray

    def sizes(self) -> np.ndarray:
        return np.bincount(self.cluster, minlength=len(self.centroids))

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cluster, values, len(self.centroids)) / self.sizes().clip(1)


def cluster(
    parts: Sequence[FeatureRows],
    rule: SamplingRule,
    seed: int,
    progress: Progress = SILENT,
    title: str = "Clustering",
) -> Clustering:
    total = sum(len(part.rows) for part in parts)
    if not total:
        return Clustering(np.empty((0, 0), np.float32), np.empty(0, np.uint8), *np.empty((2, 0), np.float32))
    with progress.task(title, total) as task:
        chosen = np.sort(np.random.default_rng(seed).choice(total, min(total, _FITTED_ON), replace=False))
        subset = unit_rows(gather(parts, chosen))
        shift = max(0.0, -float(subset.min()))
        centroids = k_means(subset, min(rule.clusters, total), seed)

        def measure(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pieces = np.array_split(block, -(-len(block) // _ROWS_IN_CACHE))
            measured = [assign(unit_rows(piece), centroids, rule.distance, shift) for piece in pieces]
            return np.concatenate([m[0] for m in measured]), np.concatenate([m[1] for m in measured])

        found = []
        with threadpool_limits(1):
            for each in overlapped(lambda job: measure(job.read()), _jobs(parts), cores()):
                found.append(each)
                task.advance(len(each[0]))
    labels, dispersion = map(np.concatenate, zip(*found, strict=True))
    plain = Clustering(centroids, labels, dispersion, dispersion)
    deviation = dispersion - plain.means(dispersion)[labels]
    z = deviation / np.sqrt(plain.means(deviation**2)).clip(1e-9)[labels]
    return Clustering(centroids, labels, dispersion, z.astype(np.float32))


def unit_rows(features: np.ndarray) -> np.ndarray:
    """Rows of length 1, in float32. OpenCV widens float16 several times faster than numpy."""
    rows = cv2.add(features, 0.0, dtype=cv2.CV_32F).reshape(features.shape)
    rows *= 1 / np.sqrt(np.einsum("ij,ij->i", rows, rows) + _TINY)[:, None]
    return rows


def k_means(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Centroids, largest cluster first."""
    import warnings

    from sklearn.cluster import KMeans, kmeans_plusplus

    start = kmeans_plusplus(rows[:: max(1, len(rows) // 5000)], k, random_state=seed)[0]
    with warnings.catch_warnings(action="ignore"):  # fewer distinct patches than clusters is no fault
        fitted = KMeans(k, init=start, n_init=1, max_iter=40, tol=1e-3).fit(rows)
    return fitted.cluster_centers_[np.argsort(-np.bincount(fitted.labels_, minlength=k), kind="stable")]


def assign(rows: np.ndarray, centroids: np.ndarray, distance: str, shift: float) -> tuple[np.ndarray, np.ndarray]:
    """The nearest centroid of each unit row, and the row's dispersion from it. Overwrites `rows`."""
    squared = 1 - 2 * (rows @ centroids.T) + np.einsum("ij,ij->i", centroids, centroids)
    nearest = squared.argmin(axis=1).astype(np.uint8)
    if distance == "euclidean":
        return nearest, np.sqrt(squared.min(axis=1).clip(0))
    p, q = _shares(rows, shift), _shares(centroids.copy(), shift)
    own = _entropy(p) + _entropy(q)[nearest]
    p += q[nearest]  # twice the midpoint m, and H(2m) / 2 = H(m) - log 2
    return nearest, ((_entropy(p) - own) / 2 + np.float32(np.log(2))).clip(0)


def _shares(rows: np.ndarray, shift: float) -> np.ndarray:
    rows += np.float32(shift)
    np.maximum(rows, _TINY, out=rows)
    rows *= 1 / (rows @ np.ones(rows.shape[1], np.float32))[:, None]
    return rows


def _entropy(rows: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", rows, np.log(rows))


def _jobs(parts: Sequence[FeatureRows]) -> Iterator[FeatureRows]:
    for part in parts:
        for start in range(0, len(part.rows), _ROWS_A_JOB):
            yield FeatureRows(part.path, part.rows[start : start + _ROWS_A_JOB])
