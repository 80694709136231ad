"""Drawing B' and C': a quota for each cluster, filled evenly over its z-score bins."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from histoview import extensions
from histoview.detector.clustering import Clustering
from histoview.detector.recipe import SamplingRule
from histoview.errors import HistoviewError

GROUP = "histoview.samplers"
LOWEST_Z, BINS = -3, 18
"""Unit-wide bins from z = -3 to 15. The first and the last are open."""


@dataclass(frozen=True)
class Pool:
    """What a sampler draws from: one set's patches. It may return only those that are `allowed`."""

    clustering: Clustering
    allowed: np.ndarray
    rule: SamplingRule


Sampler = Callable[[Pool, int, np.random.Generator], np.ndarray]
"""(pool, how many, random numbers) -> the positions drawn, each once."""


def sampler_names() -> list[str]:
    return list(extensions.load(GROUP))


def sampler_named(name: str) -> Sampler:
    if name not in sampler_names():
        raise HistoviewError(f"There is no sampler '{name}'. Use {', '.join(sampler_names())}.")
    return extensions.load(GROUP)[name]


def draw(set_name: str, clustering: Clustering, count: int, rule: SamplingRule, rng: np.random.Generator) -> np.ndarray:
    """A mask of the patches that the rule's sampler takes from set B or C."""
    kept = np.array([f"{set_name}{number}" not in rule.leave_out for number in range(len(clustering.centroids))], bool)
    pool = Pool(clustering, kept[clustering.cluster], rule)
    taken = np.zeros(len(pool.allowed), bool)
    if pool.allowed.any():
        taken[sampler_named(rule.method)(pool, min(count, int(pool.allowed.sum())), rng)] = True
    return taken & pool.allowed


def by_cluster(pool: Pool, count: int, rng: np.random.Generator) -> np.ndarray:
    """Algorithm 1 of the paper, giving exactly `count` patches."""
    clustering, candidates = pool.clustering, np.flatnonzero(pool.allowed)
    k = len(clustering.centroids)
    cell = (clustering.cluster.astype(np.int16) * BINS + z_bins(clustering.z))[candidates]
    sizes = np.bincount(cell, minlength=k * BINS)
    weights = clustering.means(clustering.dispersion) if pool.rule.quota == "dispersion" else np.ones(k)
    by_bin = sizes.reshape(k, BINS)
    quotas = apportion(count, weights, by_bin.sum(axis=1))
    takes = np.concatenate([apportion(q, np.ones(BINS), room) for q, room in zip(quotas, by_bin, strict=True)])
    members = np.split(candidates[np.argsort(cell, kind="stable")], np.cumsum(sizes)[:-1])
    return np.concatenate([rng.choice(some, n, replace=False) for some, n in zip(members, takes, strict=True)])


def at_random(pool: Pool, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(np.flatnonzero(pool.allowed), count, replace=False)


def everything(pool: Pool, count: int, rng: np.random.Generator) -> np.ndarray:
    """No sampling at all, for comparison: the loss is weighted to balance instead."""
    return np.flatnonzero(pool.allowed)


def z_bins(z: np.ndarray) -> np.ndarray:
    return (np.floor(z) - LOWEST_Z).clip(0, BINS - 1).astype(np.int16)


def apportion(total: int, weights: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Share out `total` in proportion to `weights`. What one has no `room` for goes to the others."""
    shares, weights = room.astype(float), weights + 1e-12
    unfilled = room > 0
    while unfilled.any():
        shares[unfilled] = (total - room[~unfilled].sum()) * weights[unfilled] / weights[unfilled].sum()
        full = unfilled & (shares >= room)
        if not full.any():
            break
        shares[full] = room[full]
        unfilled &= ~full
    whole = np.floor(shares).astype(np.int64)
    left = min(total, room.sum()) - whole.sum()
    whole[np.argsort(np.where(whole < room, whole - shares, 1), kind="stable")[:left]] += 1
    return whole
