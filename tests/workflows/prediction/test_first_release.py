import csv
import shutil

import imagecodecs
import pytest

import histoview as hv
from histoview.errors import HistoviewError
from histoview.workflows.prediction.result_folder import StaleResultError, current_summaries
from tests.support.cohort import SPEC, lesion_of, planted_slide
from tests.support.format1 import FORMAT1, OLD_CLASSIFIER, OLD_DETECTOR, old_results


@pytest.fixture
def results(own_cohort, tmp_path):
    return old_results(tmp_path / "results", own_cohort)


def test_its_detector_gives_the_same_map_and_its_classifier_the_diagnoses(results, own_cohort, tmp_path):
    slides = [own_cohort / f"slides/{name}.tif" for name in ("s11", "s12")]
    hv.predict(OLD_DETECTOR, slides, tmp_path / "again", compute=hv.Compute(precision="float32"))
    then, now = (hv.read_result(folder, "s11").maps["probability"] for folder in (results, tmp_path / "again"))
    assert now == pytest.approx(then, abs=0.05)
    diagnosed = hv.predict(OLD_CLASSIFIER, slides, tmp_path / "diagnoses").results
    assert diagnosed["s11"].measures["prob_tumor"] > diagnosed["s12"].measures["prob_tumor"]


def test_predict_goes_on_in_its_results(results, own_cohort):
    assert not hv.predict(OLD_DETECTOR, [own_cohort / "slides/s13.tif"], results).problems
    rows = csv.DictReader((results / "slides.csv").read_text().splitlines())
    assert [row["slide"] for row in rows] == ["s11", "s12", "s13"]
    planted_slide(own_cohort / "slides/s12.tif", lesion_of(1))
    done = hv.predict(OLD_DETECTOR, [own_cohort / "slides/s11.tif", own_cohort / "slides/s12.tif"], results).results
    assert [summary.label for summary in done.values()] == ["tumor", "tumor"]


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("slides.csv", lambda content: content.replace(b"\r\n", b",mine\r\n")),
        ("slides.csv", lambda content: content.replace(b"normal", b"tumor")),
        ("s11.patches.csv", lambda content: content[:200]),
        ("s11.geojson", lambda content: content.replace(b"Predicted tumor (faint)", b"Stroma")),
        ("s11.png", lambda content: imagecodecs.png_encode(imagecodecs.png_decode(content)[::-1].copy())),
    ],
)
def test_what_a_user_changed_in_them_is_kept(results, own_cohort, name, edit):
    (results / name).write_bytes(edited := edit((results / name).read_bytes()))
    with pytest.raises(HistoviewError, match=f"{name} was not made by histoview"):
        hv.predict(OLD_DETECTOR, [own_cohort / "slides/s11.tif"], results)
    assert (results / name).read_bytes() == edited


def test_another_model_or_another_slide_of_the_name_is_refused_there(results, own_cohort, tmp_path):
    with pytest.raises(HistoviewError, match="another model"):
        hv.predict(OLD_CLASSIFIER, [own_cohort / "slides/s13.tif"], results)
    with pytest.raises(HistoviewError, match="another slide"):
        hv.predict(OLD_DETECTOR, [planted_slide(tmp_path / "other/s11.tif", lesion_of(11), 99)], results)


def test_they_are_read_for_their_own_image_wherever_it_is_and_for_no_other(results, own_cohort, tmp_path):
    assert hv.read_result(results, "s11", shutil.copy(own_cohort / "slides/s11.tif", tmp_path / "moved.tif"))
    assert all(summary.has_result for summary in current_summaries(results).values())
    for name in ("s11", "s12"):
        planted_slide(own_cohort / f"slides/{name}.tif", lesion_of(1), 11)  # much the same tissue
        with pytest.raises(StaleResultError):
            hv.report_slide(results, name, tmp_path / "page.html")
        assert not current_summaries(results)[name].has_result


def test_embed_goes_on_in_its_features(cohort, tmp_path):
    features = shutil.copytree(FORMAT1 / "features", tmp_path / "features")
    with pytest.raises(HistoviewError, match="would be replaced"):
        hv.embed([planted_slide(tmp_path / "s11.tif")], features, patches=SPEC)
    assert hv.embed([cohort / "slides/s11.tif"], features, patches=SPEC).results["s11"].patches == 144
