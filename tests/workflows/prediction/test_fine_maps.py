"""The dense detector on slides of many tiles: its fine map, its outlines and its prefilter."""

from types import SimpleNamespace

import numpy as np
import pytest
import shapely
import tifffile

from histoview.detector.dense_experts import DenseExperts, Prefilter
from histoview.detector.recipe import RECIPES
from histoview.encoders.compute import Compute
from histoview.jobs.progress import Note, Progress
from histoview.slides.slide import open_slide
from histoview.slides.tiling import CORE
from histoview.study.study import changed
from histoview.workflows.interface.results import PartialMap
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result, stored_result
from histoview.workflows.training.train_detector import train_detector
from tests.support.cohort import planted_slide
from tests.support.format1 import OLD_DETECTOR, old_results
from tests.support.slides import write_slide

SIDE = 2304
DISC = shapely.Point(1030, 760).buffer(230)
"""It lies across the corners of several tiles, and follows no grid."""


@pytest.fixture(scope="module")
def large(trained, tmp_path_factory):
    """A `slide` of 81 tiles with a disc of tumour, and a `model`'s `exact` result, in float32."""
    folder, textures = tmp_path_factory.mktemp("large"), []
    for name, lesion in (("benign", None), ("tumor", (1, 1, 12, 12))):
        with open_slide(planted_slide(folder / f"{name}.tif", lesion, seed=50)) as slide:
            textures.append(np.tile(slide.read(0, 32, 32, 384, 384), (6, 6, 1)))
    inside = shapely.contains_xy(DISC, *np.meshgrid(*[np.arange(SIDE)] * 2))
    slide = write_slide(folder / "large.tif", np.where(inside[..., None], textures[1], textures[0]), 1.0)
    # The stand-in network starts from nothing, so its student needs a higher rate than a pretrained one.
    recipe = changed(RECIPES["default"], schedule=changed(RECIPES["default"].schedule, learning_rate=5e-3))
    model = train_detector(trained.study, folder / "model.hvm", recipe=recipe, register=False).model
    predict(model, [slide], folder / "exact", compute=Compute(precision="float32"))
    return SimpleNamespace(model=model, slide=slide, exact=read_result(folder / "exact", "large"))


def test_the_map_is_a_pyramidal_ome_tiff_that_lies_on_the_tumour(large):
    with tifffile.TiffFile(large.exact.fine_map.path) as tiff:
        pixels, described = tiff.asarray(), tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (len(tiff.series[0].levels), tiff.pages.first.is_tiled) == (2, True)
    assert (pixels.shape, pixels.dtype) == ((SIDE // 8, SIDE // 8), np.uint8)
    assert (described["PhysicalSizeX"], described["Channel"]["Name"]) == (8, "tumor")
    truth = shapely.contains_xy(DISC, *np.meshgrid(*[np.arange(4, SIDE, 8)] * 2))
    assert 2 * np.sum(truth & (pixels > 127)) / (truth.sum() + np.sum(pixels > 127)) > 0.96


def test_the_map_is_the_same_wherever_the_tiles_meet(large, tmp_path):
    with open_slide(large.slide) as slide:
        moved = slide.read(0, CORE // 2, CORE // 2, 1536, 1536)
    slide = write_slide(tmp_path / "moved.tif", moved, 1.0, compression="zlib")
    predict(large.model, [slide], tmp_path, compute=Compute(precision="float32"))
    whole, part = (tifffile.imread(path) for path in (large.exact.fine_map.path, tmp_path / "moved.map.ome.tif"))
    difference = (whole[16:208, 16:208] / 255 - part / 255)[16:-16, 16:-16]
    assert np.abs(difference).max() < 0.05


def test_a_finding_has_a_smooth_outline_and_its_size(large):
    (finding,) = large.exact.findings
    assert finding.geometry.intersection(DISC).area > 0.93 * finding.geometry.union(DISC).area
    assert finding.geometry.length < 1.15 * DISC.length  # squares would make it 1.27 times as long
    assert finding.diameter_mm == pytest.approx(0.46, abs=0.025)


def test_the_prefilter_spares_most_tiles_and_keeps_the_calls(large, tmp_path, monkeypatch):
    rescored, score, events = [], DenseExperts.__call__, []
    monkeypatch.setattr(DenseExperts, "__call__", lambda s, t, **k: rescored.append(len(t)) or score(s, t, **k))
    predict(
        large.model,
        [large.slide],
        tmp_path,
        compute=Compute("cpu"),
        first=(2200, 2200),
        progress=Progress(events.append),
    )
    fast, exact = (each.maps["probability"] >= 0.5 for each in (read_result(tmp_path, "large"), large.exact))
    assert 0 < sum(rescored) < 81 / 3
    assert np.mean(fast == exact) >= 0.995
    first = next(event for event in events if isinstance(event, PartialMap))
    assert first.grid.corners(first.cells).min() >= 2048


def test_a_prefilter_that_errs_on_this_processor_gives_way_to_the_experts(large, tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(
        Prefilter, "__call__", lambda _, t: (np.ones((len(t), 3, 34, 34), np.float32), np.zeros(len(t)))
    )
    predict(large.model, [large.slide], tmp_path, compute=Compute("cpu"), progress=Progress(events.append))
    assert Note("The prefilter erred on large, so the full model scores all of it.") in events
    fast, exact = (each.maps["probability"] >= 0.5 for each in (read_result(tmp_path, "large"), large.exact))
    assert np.mean(fast == exact) >= 0.995


def test_a_released_model_gives_the_map_that_it_gave_and_a_map_file_of_its_patches(cohort, tmp_path):
    predict(OLD_DETECTOR, [cohort / "slides/s11.tif"], tmp_path / "now")
    now, then = read_result(tmp_path / "now", "s11"), stored_result(old_results(tmp_path / "then", cohort), "s11")
    np.testing.assert_allclose(now.maps["probability"], then.maps["probability"], atol=0.02)  # processors differ
    patches = tifffile.imread(tmp_path / "now" / "s11.map.ome.tif")[2::4, 2::4]
    np.testing.assert_allclose(patches.flat[now.cells] / 255, now.maps["probability"], atol=0.002)
