import csv

import numpy as np
import pytest
import shapely
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from histoview.outlines.cover import cover
from histoview.outlines.reading import read_outlines
from histoview.outlines.regions import tumour_region
from histoview.slides.patches import PatchReader
from histoview.slides.slide import open_slide
from histoview.slides.tissue import detect_tissue
from histoview.synthetic.slides import PATCH_SPEC, draw_cohort, draw_slide


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """For each slide: its row of the table, its tissue patches, and tumour's share of each."""
    folder = tmp_path_factory.mktemp("cohort")
    draw_cohort(folder, 0)
    slides = []
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        files = (folder / "annotations").glob(f"{row['slide']}.*")
        region = tumour_region([outline for file in files for outline in read_outlines(file).outlines])
        with open_slide(folder / "slides" / f"{row['slide']}.tif") as slide:
            reader = PatchReader(slide, PATCH_SPEC)
            grid = reader.grid
            cells = detect_tissue(slide).patches(grid)
            slides.append((row, reader.read(cells)[0], cover(region, grid.origin, grid.step, grid.shape).flat[cells]))
    return slides


def auc_on_unseen_slides(cohort, describe):
    """Of wholly tumour against wholly benign patches, leaving out those that are partly glass or fat."""
    features, labels, groups = [], [], []
    for number, (_, patches, shares) in enumerate(cohort):
        clear = ((shares == 0) | (shares > 0.9)) & ((patches[..., 1] > 225).mean(axis=(1, 2)) < 0.1)
        features += [describe(patch.astype(float)) for patch in patches[clear]]
        labels += list(shares[clear] > 0)
        groups += [number] * clear.sum()
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), LogisticRegression(max_iter=500))
    scores = cross_val_predict(model, features, labels, groups=groups, cv=GroupKFold(4), method="predict_proba")
    return roc_auc_score(labels, scores[:, 1])


def test_cohort_is_balanced_and_outlined(cohort):
    kinds = [(row["split"], row["label"]) for row, _, _ in cohort]
    assert {kind: kinds.count(kind) for kind in kinds} == {
        ("train", "tumor"): 6,
        ("train", "normal"): 6,
        ("test", "tumor"): 2,
        ("test", "normal"): 2,
    }
    for row, patches, shares in cohort:
        assert 150 <= len(patches) <= 250
        assert (shares >= 0.1).sum() >= 10 if row["label"] == "tumor" else not shares.any()


def test_tumour_shows_in_texture_and_not_in_mean_colour(cohort):
    def texture(patch):
        return [np.log(np.abs(patch[gap:] - patch[:-gap]).mean()) for gap in (1, 2, 4, 8)]

    assert auc_on_unseen_slides(cohort, lambda patch: patch.mean(axis=(0, 1))) < 0.8
    assert auc_on_unseen_slides(cohort, texture) > 0.95


def test_a_seed_gives_one_slide():
    first, again, other = (draw_slide(seed, side=512) for seed in (1, 1, 2))
    assert np.array_equal(first.pixels, again.pixels)
    assert not np.array_equal(first.pixels, other.pixels)
    assert first.outlines == again.outlines
    assert shapely.is_valid([outline.geometry for outline in first.outlines]).all()
