import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
import tifffile

import histoview as hv
from histoview.encoders.schedule import Schedule
from histoview.errors import HistoviewError
from histoview.jobs.progress import SILENT
from histoview.outlines.outline import Outline
from histoview.outlines.reading import read_outlines
from histoview.reports.side_by_side import maps_of, side_by_side
from histoview.segmenter.model import SegmenterCard
from histoview.study.case import Drawing
from histoview.study.reviews import Decision, Review, save_review
from histoview.workflows.patching.class_labels import read_class_labels
from tests.support.slides import damage_tile, write_slide
from tests.support.tissue_classes import RECIPE, RIM, SIDE, banded_pixels, banded_study, bands, every_class

CLASSES = ("Necrosis", "Stroma", "Tumor")
BRIEF = RECIPE.model_copy(update={"schedule": Schedule(batch=16, epochs=1), "epoch_patches": (48, 48)})


@pytest.fixture(scope="module")
def banded(tmp_path_factory, stand_ins):
    """A study with no labels, its segmenter, and that model's `results` for the test slide b7."""
    folder = tmp_path_factory.mktemp("banded")
    study = banded_study(folder)
    model = hv.train_segmenter(study, folder / "tissue.hvm", recipe=RECIPE).model
    hv.predict(model, [folder / "slides" / "b7.tif"], folder / "results")
    return SimpleNamespace(study=study, model=model, results=folder / "results")


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def card_of(study, recipe=BRIEF):
    return hv.train_segmenter(study, recipe=recipe).model.card(SegmenterCard)


def test_it_learns_the_outlines_classes_under_their_commonest_spellings(banded):
    card = banded.model.card(SegmenterCard)
    assert card.classes == CLASSES
    assert min(card.validation_dice.values()) > 0.85
    assert card.curves[-1].score > 0.8


def test_the_map_has_a_named_channel_a_class_and_is_zero_on_glass(banded):
    with tifffile.TiffFile(banded.results / "b7.map.ome.tif") as tiff:
        values, described = tiff.asarray(), tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert tuple(channel["Name"] for channel in described["Channel"]) == CLASSES
    assert (values.shape, described["PhysicalSizeX"]) == ((3, SIDE // 8, SIDE // 8), 8)
    rim = RIM // 8
    assert not values[:, : rim - 1].any()  # though the patches there reach two pixels further
    assert np.abs(values[:, rim:-rim, rim:-rim].sum(axis=0, dtype=int) - 255).max() <= 2


def test_areas_are_of_tissue_and_not_of_whole_patches(banded):
    (row,) = rows_of(banded.results / "slides.csv")
    areas = {name: float(row[f"area_mm2_{name}"]) for name in CLASSES}
    assert areas == pytest.approx({name: area.area / 1e6 for name, area in bands(7).items()}, rel=0.15)
    assert sum(areas.values()) == pytest.approx((SIDE - 2 * RIM) ** 2 / 1e6, rel=0.03)
    assert (row["status"], row["label"], row["unfamiliar"]) == ("ok", "", "0")


def test_it_writes_outlines_patches_and_a_picture(banded):
    outlines = read_outlines(banded.results / "b7.geojson").outlines
    for name, area in bands(7).items():
        found = shapely.union_all([each.geometry for each in outlines if each.kind == f"Predicted {name}"])
        assert found.intersection(area).area / found.union(area).area > 0.8
    patches = rows_of(banded.results / "b7.patches.csv")
    assert list(patches[0]) == ["x", "y", "size", *CLASSES]
    assert [sum(float(row[name]) for name in CLASSES) for row in patches] == pytest.approx([1] * len(patches), 1e-3)
    assert (banded.results / "b7.png").read_bytes().startswith(b"\x89PNG")


def test_a_coarse_slide_gets_a_warning_and_no_headline(banded, tmp_path):
    write_slide(tmp_path / "coarse.tif", banded_pixels(8), 2.0)
    summary = hv.predict(banded.model, [tmp_path / "coarse.tif"], tmp_path / "out").results["coarse"]
    assert summary.call == "Cannot assess"
    assert "2 µm per pixel" in summary.message
    assert hv.read_result(banded.results, "b7").call.endswith("% Tumor")


def test_what_cannot_be_read_is_in_no_class(banded, tmp_path):
    damage_tile(write_slide(tmp_path / "torn.tif", banded_pixels(8), 1.0, tile=128), 0)
    summary = hv.predict(banded.model, [tmp_path / "torn.tif"], tmp_path).results["torn"]
    assert (summary.status, summary.call) == ("incomplete", "Cannot assess")
    assert not tifffile.imread(tmp_path / "torn.map.ome.tif")[:, :16, :16].any()
    measured = sum(summary.measures[f"area_mm2_{name}"] for name in CLASSES)
    assert measured == pytest.approx(((SIDE - 2 * RIM) ** 2 - (128 - RIM) ** 2) / 1e6, rel=0.03)


def test_evaluate_gives_dice_and_iou_for_each_class(banded, cli, tmp_path):
    done = cli("evaluate", banded.model.path, banded.study.folder, "--out", tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert tuple(scores["classes"]) == CLASSES
    for name, its in scores["classes"].items():
        assert 0.85 < its["dice"]["low"] <= its["dice"]["value"] <= its["dice"]["high"]
        assert its["area_mm2"] == pytest.approx(sum(bands(n)[name].area for n in (7, 8, 9)) / 1e6, rel=0.02)
        assert f"IoU, {name}" in done.out
    assert f"{scores['mean_iou']:.3f}" in done.out
    assert f"{scores['iou']['Stroma']:.3f}" in (tmp_path / "report.html").read_text()


def test_the_report_on_a_slide_gives_its_areas(banded, tmp_path):
    page = hv.report_slide(banded.results, "b7", tmp_path / "b7.html").read_text()
    assert f"{hv.read_result(banded.results, 'b7').measures['area_mm2_Stroma']:.3g}" in page
    assert page.count("<img") == 1 + len(CLASSES)  # the map and its legend


def test_it_is_not_evaluated_on_its_training_slides(banded, tmp_path):
    with pytest.raises(HistoviewError, match="was trained on these slides"):
        hv.evaluate(banded.model, banded.study, tmp_path, all_slides=True)


def test_cross_validation_scores_every_outlined_slide_once(stand_ins, tmp_path):
    done = hv.cross_validate("segmenter", banded_study(tmp_path, slides=6), tmp_path / "out", folds=2, recipe=BRIEF)
    scores = done.as_json()
    assert (scores["counts"]["judged"], len(scores["folds"])) == (6, 2)
    assert scores["classes"]["Tumor"]["patients"] == 6


def test_the_command_trains_without_opening_test_slides(stand_ins, cli, tmp_path):
    study = banded_study(tmp_path, slides=7)
    shutil.move(tmp_path / "slides" / "b7.tif", tmp_path)
    words = ("--out", tmp_path / "m.hvm", "--recipe", "quick", "--epochs", 1, "--json")
    done = cli("train", "segmenter", study.folder, *words)
    assert (done.code, tuple(done.json["classes"]), done.json["recipe"]["schedule"]["epochs"]) == (0, CLASSES, 1)


def only_tumor(number):
    return [Outline(bands(number)["Tumor"], "Tumor")]


def test_one_class_in_complete_outlines_is_set_against_the_rest(stand_ins, tmp_path):
    study = banded_study(tmp_path, only_tumor)
    scores = hv.evaluate(hv.train_segmenter(study, recipe=RECIPE).model, study, tmp_path / "out").as_json()
    assert list(scores["dice"]) == ["Tumor", "other"]
    assert min(scores["dice"].values()) > 0.85
    assert scores["unmapped_share"] < 0.02


@pytest.mark.parametrize(
    ("outlines", "columns", "message"),
    [
        (only_tumor, {"exhaustive": "no"}, "Only Tumor is outlined, and a segmenter needs two classes"),
        (lambda n: [Outline(bands(n)["Tumor"])], {}, "outlines that have classes"),
        (lambda n: every_class(n) if n == 1 else [], {}, "at least two training patients"),
        (lambda n: [Outline(shapely.box(0, 0, SIDE, 30), "Stroma")], {}, "of the area outlined on b1 lies on tissue"),
    ],
)
def test_a_study_that_cannot_teach_it_is_told_why(stand_ins, tmp_path, outlines, columns, message):
    with pytest.raises(HistoviewError, match=message):
        card_of(banded_study(tmp_path, outlines, 3, **columns))


def test_a_class_that_only_a_validation_patient_has_is_still_learnt(stand_ins, tmp_path):
    study = banded_study(tmp_path, lambda n: [each for each in every_class(n) if each.kind != "Necrosis"], 6)
    (case,) = study.cases_in("held-out")
    case.save_drawing(Drawing(tuple(every_class(int(case.name[1:])))))
    card = card_of(study)
    assert card.counts["sampled"]["Necrosis"] > 0
    assert [dice is None for dice in card.validation_dice.values()] == [True, False, False]


def test_a_review_names_a_class_only_where_it_can(stand_ins, tmp_path):
    study = banded_study(tmp_path, slides=3)
    case, drawn = study.case("b1"), bands(1)
    before = hv.train_segmenter(study, recipe=BRIEF).model
    decisions = Decision(drawn["Stroma"], "tumor", "drawn"), Decision(drawn["Tumor"], "benign", "finding")
    save_review(case, Review(decisions))
    labels = read_class_labels(study, [case], SILENT, corrected=True).results["b1"]
    necrosis, stroma, tumor = labels.regions(CLASSES, False)
    assert (necrosis.equals(drawn["Necrosis"]), stroma.is_empty, tumor.equals(drawn["Stroma"])) == (True, True, True)
    assert labels.regions(("Stroma", "Tumor"), False)[0].equals(drawn["Tumor"])
    assert hv.train_segmenter(study, recipe=BRIEF).model.digest != before.digest


def test_two_segmenters_are_set_side_by_side_by_their_own_measures(banded):
    found = side_by_side(banded.model, banded.model, banded.study)
    assert list(found.after.titles.values()) == ["Mean Dice", "Mean IoU"]
    assert found.after.call("b7").endswith(hv.read_result(banded.results, "b7").call)
    assert [picture.ndim for picture in maps_of(found, banded.study, "b7", 64)] == [3, 3]
