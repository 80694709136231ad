"""A random forest kept as plain arrays, so that a model file needs no pickle and scoring no scikit-learn."""

from collections.abc import Mapping

import numpy as np

from histoview.encoders.compute import cores

_TREES = 100
_DEPTH = 24


def grow(inputs: np.ndarray, truth: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Every tree's nodes, end to end. A leaf is its own child on both sides."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        _TREES,
        max_depth=_DEPTH,
        min_samples_leaf=5,
        class_weight="balanced",
        n_jobs=cores(),
        random_state=seed,
    ).fit(inputs, truth)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for tree, root in zip(trees, roots, strict=True):
        both = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(both < 0, np.arange(tree.node_count)[:, None], both))
    return {
        "roots": roots,
        "children": np.concatenate(children).astype(np.int32),
        "feature": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value[:, 0, 1] for tree in trees]).astype(np.float32),
    }


def vote(forest: Mapping[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """The mean over the trees of the share of tumour in each row's leaf."""
    rows = np.arange(len(inputs))[:, None]
    nodes = np.tile(forest["roots"], (len(inputs), 1))
    for _ in range(_DEPTH):
        right = inputs[rows, forest["feature"][nodes]] > forest["threshold"][nodes]
        nodes = forest["children"][nodes, right.astype(np.intp)]
    return forest["value"][nodes].mean(axis=1)
