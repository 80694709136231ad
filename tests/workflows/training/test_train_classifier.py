import json
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from histoview.classifier.model import ClassifierCard
from histoview.classifier.recipe import RECIPES, MosaicRule, Recipe
from histoview.errors import HistoviewError
from histoview.jobs.progress import Epoch
from histoview.jobs.worker import Worker
from histoview.metrics.measures import auc
from histoview.models.encoder_choice import load_encoder
from histoview.outlines.reading import read_outlines
from histoview.outlines.regions import tumour_region
from histoview.study.leakage import slides_seen
from histoview.workflows.intake.create import create_study, plan_study
from histoview.workflows.patching import features
from histoview.workflows.patching.embed import embed
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from histoview.workflows.training.train_classifier import train_classifier
from histoview.workflows.training.train_encoder import FineTunedCard, train_encoder
from tests.support.cohort import SPEC, lesion_of, lesion_outline, make_study
from tests.support.slides import damage_tile, glass, write_slide


@pytest.fixture(scope="module")
def learnt(cohort, tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("classified") / "study", cohort)
    return study, train_classifier(study).model


def test_the_file_alone_goes_from_a_slide_to_a_diagnosis_and_shows_where(learnt, cohort, tmp_path):
    results = predict(learnt[1], [cohort / "slides" / f"s{number}.tif" for number in (11, 12)], tmp_path).results
    assert [(each.label, each.unfamiliar) for each in results.values()] == [("tumor", False), ("normal", False)]
    result, lesion = read_result(tmp_path, "s11"), lesion_outline(lesion_of(11)).geometry
    inside = [lesion.contains(result.grid.area(cell[None])) for cell in result.cells]
    assert auc(inside, result.maps["evidence"]) > 0.95
    findings = read_outlines(tmp_path / "s11.geojson").outlines
    assert lesion.contains(findings[0].geometry) and (tmp_path / "s11.png").exists()
    with pytest.raises(HistoviewError, match="Evidence for tumor"):  # findings are never taken for the truth
        tumour_region(findings)


def test_a_studys_cached_bag_gives_what_the_bare_slide_does(learnt, tmp_path, monkeypatch):
    study, model = learnt
    bare = predict(model, [study.case("s01").path], tmp_path / "bare").results["s01"]
    monkeypatch.delattr(features, "runtime_for")
    assert predict(model, [study.case("s01")], tmp_path / "cached").results["s01"].measures == bare.measures


def test_blank_and_damaged_slides_are_reported_and_never_called_normal(learnt, cohort, tmp_path):
    write_slide(tmp_path / "blank.tif", glass(448, 448))
    damage_tile(shutil.copy(cohort / "slides" / "s12.tif", tmp_path / "torn.tif"), 3)
    results = predict(learnt[1], [tmp_path], tmp_path / "out").results
    assert [(each.status, each.label) for each in results.values()] == [("no tissue", None), ("incomplete", None)]
    assert np.isnan(read_result(tmp_path / "out", "torn").maps["evidence"]).any()


def test_a_mosaic_decides_and_the_heatmap_still_covers_all_tissue(learnt, tmp_path):
    study, _ = learnt
    model = train_classifier(study, recipe=Recipe(name="mosaic", mosaic=MosaicRule(least=30))).model
    assert predict(model, [study.case("s11")], tmp_path).results["s11"].label == "tumor"
    maps = read_result(tmp_path, "s11").maps
    assert 30 <= maps["mosaic"].sum() < 40 and np.isfinite(maps["evidence"]).sum() >= 144


def test_the_papers_recipe_brings_its_own_grid(learnt):
    card = train_classifier(learnt[0], recipe=RECIPES["paper"].model_copy(update={"epochs": 2})).model.card(
        ClassifierCard
    )
    assert card.patches.size * card.patches.mpp == 500 and len(card.curves) == 2


def test_features_beside_their_slides_get_heatmaps_and_only_the_right_encoders_are_taken(learnt, cohort, tmp_path):
    embed([cohort / "slides"], tmp_path / "features", encoder="resnet18", patches=SPEC)
    plan = plan_study(cohort / "slides", cohort / "labels.csv", features=tmp_path / "features")
    study = create_study(tmp_path / "study", plan)
    predict(train_classifier(study).model, [study.case("s11")], tmp_path / "out")
    assert read_result(tmp_path / "out", "s11").label == "tumor" and (tmp_path / "out" / "s11.png").exists()
    enlarging = train_classifier(learnt[0], recipe=Recipe(name="own", encoder="resnet18")).model
    assert "enlarges" in predict(enlarging, [tmp_path / "features" / "s11.h5"], tmp_path / "a").problems[0].message
    with_own_encoder = train_classifier(
        learnt[0], recipe=Recipe(name="own", encoder="resnet18", smallest_input=0)
    ).model
    assert predict(with_own_encoder, [tmp_path / "features" / "s11.h5"], tmp_path / "b").results["s11"].label == "tumor"


def test_a_model_knows_its_slides_again_in_their_embedded_features(learnt, cohort, tmp_path):
    embed(str(cohort / "slides" / "s01.tif"), tmp_path / "features", patches=SPEC)
    (tmp_path / "labels.csv").write_text("slide,label\ns01,tumor\n")
    study = create_study(tmp_path / "study", plan_study(None, tmp_path / "labels.csv", features=tmp_path / "features"))
    assert slides_seen(learnt[1], study.cases) == ["s01"]


def test_a_fine_tuned_encoder_is_one_like_any_other_but_not_for_patients_it_has_seen(learnt, cli, tmp_path):
    study, path = learnt[0], tmp_path / "tuned.hvm"
    study = study.trying(slides=[r.model_copy(update={"site": "ab"[r.name < "s05"]}) for r in study.settings.slides])
    model = train_encoder(study, path).model
    card = model.card(FineTunedCard)
    assert (card.sites, card.classes, len(card.curves)) == (("a", "b"), ("normal", "tumor"), 2)
    assert load_encoder(path).key != load_encoder("densenet121").key
    assert slides_seen(model, study.cases) == [case.name for case in study.cases_in("train")]

    done = cli("train", "classifier", study.folder, "--out", tmp_path / "c.hvm", "--encoder", path, "--json")
    assert done.json["out_of_fold"]["slides"] == len(study.cases_in("held-out"))
    assert str(tmp_path).encode() not in (tmp_path / "c.hvm").read_bytes()
    known = study.cases_in("train")[0].name
    moved = [r.model_copy(update={"split": "test"}) if r.name == known else r for r in study.settings.slides]
    with pytest.raises(HistoviewError, match=f"tested here: {known}"):
        train_classifier(study.trying(slides=moved), recipe=Recipe(name="leaky", encoder=str(path)))


def test_it_trains_in_a_worker_and_the_window_reads_all_of_it_without_torch(learnt, tmp_path):
    study, events = learnt[0], []
    model = Worker(partial(train_classifier, study, recipe=Recipe(name="job", epochs=3))).wait(events.append).model
    assert [event.number for event in events if isinstance(event, Epoch)] == [1, 2, 3]
    script = """
import json, pathlib, sys, histoview
from histoview.classifier.recipe import MosaicRule
from histoview import train_classifier, train_encoder
from histoview.workflows.patching.mosaics import mosaic_of
study = histoview.Study.open(sys.argv[1])
mosaic = mosaic_of(study.case("s01"), study.settings.patches, 0.5, MosaicRule(), 0)
histoview.predict(sys.argv[2], [study.case("s01")], sys.argv[3])
result = histoview.read_result(pathlib.Path(sys.argv[3]), "s01")
drawn = int(mosaic.chosen.sum())
print(json.dumps([drawn >= 64, len(result.weightiest()), len(result.details), "torch" in sys.modules]))
"""
    done = subprocess.run([sys.executable, "-c", script, study.folder, model.path, tmp_path], capture_output=True)
    assert json.loads(done.stdout) == [True, 20, 2, False], done.stderr
