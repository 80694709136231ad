"""What users are told of a slide: the call, its figures, and every reason to doubt it."""

import csv
import json

import cv2
import imagecodecs
import numpy as np
import pytest

from histoview.detector.model import DetectorCard
from histoview.errors import HistoviewError
from histoview.models.model_file import ModelFile
from histoview.reports.slide_report import report_slide
from histoview.slides.slide import open_slide
from histoview.workflows.prediction.heatmap import heatmap_picture
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from tests.support.cohort import lesion_of, planted_slide
from tests.support.format1 import OLD_DETECTOR, old_results
from tests.support.results import write_findings
from tests.support.slides import write_slide
from tests.support.window import GRID, marked_slide


def pixels_of(path):
    with open_slide(path) as slide:
        return slide.read(0, 0, 0, *slide.size)


def test_an_unfamiliar_slide_is_never_called_normal(tmp_path):
    results = write_findings(tmp_path / "out", marked_slide(tmp_path / "a.tif"), {}, GRID, unfamiliar=True)
    result = read_result(results, "a")
    assert (result.call, result.label, result.shown_probability) == ("Cannot assess", None, "")
    page = report_slide(results, "a", tmp_path / "a.html").read_text("utf-8")
    assert "Cannot assess" in page and "Not flagged" not in page and "Probability of tumour" not in page


@pytest.mark.parametrize("mpp", [2.0, 4.0])
def test_a_coarse_scan_is_never_called_normal_and_its_resolution_is_named(trained, tmp_path, mpp):
    shrunk = cv2.resize(pixels_of(planted_slide(tmp_path / "fine.tif", seed=77)), None, fx=1 / mpp, fy=1 / mpp)
    predict(trained.model, [write_slide(tmp_path / "coarse.tif", shrunk, mpp)], tmp_path / "out")
    with (tmp_path / "out" / "slides.csv").open(encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert row["label"] != "normal" and f"scanned at {mpp:g} µm per pixel, and the model needs 1" in row["message"]
    assert np.median(imagecodecs.png_decode((tmp_path / "out" / "coarse.png").read_bytes())[:3]) < 40  # the warning


def test_a_timid_model_still_gives_a_tumour_share_and_a_visible_map(tmp_path):
    slide = marked_slide(tmp_path / "a.tif")
    result = read_result(write_findings(tmp_path / "out", slide, dict.fromkeys(range(24), 0.3), GRID, level=2), "a")
    assert (result.call, result.measures["tumor_share"]) == ("Flagged", 0.5)
    with open_slide(slide) as opened:
        red, _, blue = heatmap_picture(opened, result)[50, 50].astype(int)
    assert red - blue > 60


def test_a_sensitivity_is_asked_for_without_training_again(trained, tmp_path, cli):
    slide, out = trained.study.case("s11").path, tmp_path / "out"
    assert cli("predict", trained.model.path, slide, "--out", out).code == 0
    usual = read_result(out, "s11")
    assert cli("predict", trained.model.path, slide, "--out", out, "--sensitivity", 0.95).code == 0
    asked = read_result(out, "s11")
    assert (usual.rule.sensitivity, asked.rule.sensitivity, asked.probability) == (None, 0.95, usual.probability)
    assert asked.rule.threshold != usual.rule.threshold


def test_a_released_model_no_longer_flags_by_one_patch(cohort, tmp_path):
    predict(OLD_DETECTOR, [cohort / "slides/s11.tif", cohort / "slides/s12.tif"], tmp_path)
    tumor, benign = (read_result(tmp_path, name) for name in ("s11", "s12"))
    assert (tumor.call, benign.call) == ("Flagged", "Not flagged")
    benign.maps["probability"][70] = 0.999
    assert benign.judged().call == "Not flagged" and max(each.peak for each in benign.lesions) > 0.99
    assert "not known until it is evaluated" in ModelFile(OLD_DETECTOR).card(DetectorCard).decision.rule.caveats[0]
    with pytest.raises(HistoviewError, match="Train it again"):
        predict(OLD_DETECTOR, [planted_slide(tmp_path / "a.tif", lesion_of(1))], tmp_path, sensitivity=0.9)


def test_a_released_result_is_judged_again_and_says_so(cohort, tmp_path):
    stored = old_results(tmp_path / "old", cohort) / ".histoview" / "s12.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"label": "tumor", "message": "Flagged by a patch."}))
    result = read_result(tmp_path / "old", "s12")
    assert (result.call, result.message) == ("Not flagged", "")
    assert "An earlier version made this map" in result.warnings[0]
