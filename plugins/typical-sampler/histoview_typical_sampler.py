"""The built-in cluster sampler, without the patches that lie far from their cluster's centre."""

from dataclasses import replace

import numpy as np

from histoview.detector.sampling import Pool, by_cluster

HIGHEST_Z = 2.0


def typical(pool: Pool, count: int, rng: np.random.Generator) -> np.ndarray:
    """If too few patches are typical, the limit rises just enough to give `count`."""
    z = pool.clustering.z
    limit = np.sort(z[pool.allowed])[:count].max(initial=HIGHEST_Z)
    return by_cluster(replace(pool, allowed=pool.allowed & (z <= limit)), count, rng)
