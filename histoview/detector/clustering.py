"""k-means on a subset, then one streamed pass that gives every patch its cluster and its dispersion."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from histoview.detector.recipe import SamplingRule
from histoview.encoders.compute import cores
from histoview.encoders.feature_rows import FeatureRows, gather
from histoview.jobs.progress import SILENT, Progress
from histoview.jobs.threads import overlapped
from histoview.models.similarity import unit

_FITTED_ON = 30_000
_ROWS_A_JOB = 8192
_ROWS_IN_CACHE = 384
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


@dataclass(frozen=True, eq=False)
class VoronoiCell:
    """What a cluster holds, whichever patches there are: the features nearest to centroid `number` (a Voronoi cell)."""

    centroids: np.ndarray
    number: int

    def is_of(self, clustering: Clustering) -> bool:
        return np.array_equal(self.centroids, clustering.centroids)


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
        subset = unit(gather(parts, chosen))
        shift = max(0.0, -float(subset.min()))
        centroids = k_means(subset, min(rule.clusters, total), seed)
        assign = _Assigner(centroids, rule.distance, shift)

        def measure(job: FeatureRows) -> tuple[np.ndarray, np.ndarray]:
            block = job.read()
            measured = [assign(block[at : at + _ROWS_IN_CACHE]) for at in range(0, len(block), _ROWS_IN_CACHE)]
            return np.concatenate([m[0] for m in measured]), np.concatenate([m[1] for m in measured])

        found = []
        with threadpool_limits(1):
            for each in overlapped(measure, _jobs(parts), cores()):
                found.append(each)
                task.advance(len(each[0]))
    labels, dispersion = map(np.concatenate, zip(*found, strict=True))
    plain = Clustering(centroids, labels, dispersion, dispersion)
    deviation = dispersion - plain.means(dispersion)[labels]
    z = deviation / np.sqrt(plain.means(deviation**2)).clip(1e-9)[labels]
    return Clustering(centroids, labels, dispersion, z.astype(np.float32))


def nearest(parts: Sequence[FeatureRows], centroids: np.ndarray) -> np.ndarray:
    assign = _Assigner(centroids, "euclidean", 0)
    return np.concatenate([assign(job.read())[0] for job in _jobs(parts)])


def numbering(clustering: Clustering, regions: Mapping[int, VoronoiCell]) -> list[int]:
    """The number of each cluster, once `regions` have theirs."""
    own = {region.number: number for number, region in regions.items() if region.is_of(clustering)}
    free = (number for number in count() if number not in regions)
    return [own[each] if each in own else next(free) for each in range(len(clustering.centroids))]


def set_apart(
    clustering: Clustering, regions: Mapping[int, VoronoiCell], assigned: Callable[[np.ndarray], np.ndarray]
) -> Clustering:
    """With each region as the cluster of its number. `assigned` gives each patch's nearest of some centroids."""
    numbers = numbering(clustering, regions)
    earlier = {number: region for number, region in regions.items() if not region.is_of(clustering)}
    if not numbers or (not earlier and numbers == list(range(len(numbers)))):
        return clustering
    centroids = np.zeros((max([*numbers, *earlier]) + 1, clustering.centroids.shape[1]), np.float32)
    centroids[numbers], labels = clustering.centroids, np.array(numbers, np.int16)[clustering.cluster]
    for number, region in earlier.items():
        centroids[number] = region.centroids[region.number]
        labels[assigned(region.centroids) == region.number] = number
    return replace(clustering, centroids=centroids, cluster=labels)


def k_means(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Centroids, largest cluster first."""
    import warnings

    from sklearn.cluster import KMeans, kmeans_plusplus

    start = kmeans_plusplus(rows[:: max(1, len(rows) // 5000)], k, random_state=seed)[0]
    with warnings.catch_warnings(action="ignore"):  # fewer distinct patches than clusters is no fault
        fitted = KMeans(k, init=start, n_init=1, max_iter=40, tol=1e-3).fit(rows)
    return fitted.cluster_centers_[np.argsort(-np.bincount(fitted.labels_, minlength=k), kind="stable")]


class _Assigner:
    """Gives each row of features its nearest centroid, and its dispersion from that.

    This is nearly all the cost of clustering, so it passes over the rows as few times as it can. They are never
    made unit: their lengths are divided out of the products, and cancel in the shares.
    """

    def __init__(self, centroids: np.ndarray, distance: str, shift: float) -> None:
        self._distance, self._shift = distance, np.float32(shift)
        self._columns, self._squares = np.ascontiguousarray(centroids.T), np.vecdot(centroids, centroids)
        self._shares = _shares(centroids + self._shift)
        self._entropies = _entropy(self._shares, np.empty_like(self._shares))

    def __call__(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = _widened(features)
        inverse = 1 / np.sqrt(np.vecdot(rows, rows) + _TINY)[:, None]
        squared = 1 + self._squares - 2 * inverse * (rows @ self._columns)
        nearest = squared.argmin(axis=1)
        if self._distance == "euclidean":
            return nearest.astype(np.uint8), np.sqrt(squared.min(axis=1).clip(0))
        if self._shift:
            rows += self._shift / inverse
        p, spare = _shares(rows), np.empty_like(rows)
        own = _entropy(p, spare) + self._entropies[nearest]
        p += np.take(self._shares, nearest, 0, spare, "clip")  # twice the midpoint m, and H(2m) / 2 = H(m) - log 2
        return nearest.astype(np.uint8), ((_entropy(p, spare) - own) / 2 + np.float32(np.log(2))).clip(0)


def _widened(features: np.ndarray) -> np.ndarray:
    """A float32 copy. OpenCV is several times faster than numpy at this, as at maxima and logarithms."""
    return cv2.add(features, 0.0, dtype=cv2.CV_32F).reshape(features.shape)


def _shares(rows: np.ndarray) -> np.ndarray:
    """Overwrites `rows`."""
    cv2.max(rows, float(_TINY), rows)
    rows *= 1 / (rows @ np.ones(rows.shape[1], np.float32))[:, None]
    return rows


def _entropy(rows: np.ndarray, spare: np.ndarray) -> np.ndarray:
    return -np.vecdot(rows, cv2.log(rows, spare))


def _jobs(parts: Sequence[FeatureRows]) -> Iterator[FeatureRows]:
    for part in parts:
        for start in range(0, len(part.rows), _ROWS_A_JOB):
            yield FeatureRows(part.path, part.rows[start : start + _ROWS_A_JOB])
