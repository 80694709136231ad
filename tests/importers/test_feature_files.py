import csv
import shutil

import h5py
import numpy as np
import pytest
import torch

from histoview.classifier.model import ClassifierCard
from histoview.errors import HistoviewError
from histoview.importers.feature_files import FeatureFile, FeaturesError, find_feature_files
from histoview.models.encoder_choice import load_encoder
from histoview.study.leakage import slides_seen
from histoview.workflows.intake.create import plan_study
from histoview.workflows.prediction.predict import predict
from histoview.workflows.prediction.result_folder import read_result
from histoview.workflows.training import train_classifier as step
from histoview.workflows.training.train_classifier import train_classifier
from tests.support.bags import planted, study_of_features, write_bag, write_planted


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    study = study_of_features(write_planted(tmp_path_factory.mktemp("planted")))
    return study, train_classifier(study).model


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_it_diagnoses_unseen_bags_and_the_evidence_lands_on_the_mark(learnt, tmp_path):
    study, model = learnt
    results = predict(model, study.cases_in("test"), tmp_path).results
    assert [summary.label for summary in results.values()] == [name.split("_")[0] for name in results]
    result = read_result(tmp_path, "luad_0")
    assert sorted(result.weightiest(3)) == [0, 1, 2]
    assert sum(result.measures.values()) == pytest.approx(1) and result.probability == result.measures["prob_luad"]
    assert list(result.details) == ["focal_coad", "focal_luad", "focal_normal"]
    second = rows_of(tmp_path / "luad_0.patches.csv")[1]
    assert list(second) == ["x", "y", "size", "attention", "evidence"]
    assert (second["x"], second["y"], second["size"]) == ("1001", "589", "512")


def test_a_group_renormalises_over_its_own_diagnoses(learnt, tmp_path):
    study, model = learnt
    plain, vertical = (
        predict(model, [study.case("coad_0")], tmp_path, group=group).results["coad_0"] for group in (None, "Lung ")
    )
    lung = plain.measures["prob_luad"] + plain.measures["prob_normal"]
    assert vertical.measures["prob_coad"] == 0 and vertical.label != "coad"
    assert vertical.measures["prob_luad"] == pytest.approx(plain.measures["prob_luad"] / lung)
    with pytest.raises(HistoviewError, match="Use lung"):
        predict(model, study.cases, tmp_path, group="skin")


def test_test_slides_shape_nothing_and_the_model_knows_who_did(learnt, tmp_path, monkeypatch):
    study = study_of_features(write_planted(tmp_path))
    for case in study.cases_in("test"):
        case.record.features.unlink()
    monkeypatch.setattr(step, "_BYTES_IN_MEMORY", 0)  # and a cohort that stays on disk gives the same model
    model = train_classifier(study).model
    assert model.digest == learnt[1].digest
    assert slides_seen(model, study.cases) == [case.name for case in study.cases_in("train", "held-out")]
    assert b"luad_5" not in model.path.read_bytes()


def test_a_rare_class_is_learnt(tmp_path):
    study = study_of_features(write_planted(tmp_path, (("common", "", 60), ("rare", "", 9))))
    results = predict(train_classifier(study).model, study.cases_in("test"), tmp_path / "out").results
    assert [summary.label for summary in results.values()] == ["common"] * 4 + ["rare"] * 4


def test_numbers_train_as_words_do(tmp_path):
    study = study_of_features(write_planted(tmp_path, (("0", "", 9), ("1", "", 9))))
    card = train_classifier(study).model.card(ClassifierCard)
    assert (card.classes, card.slides) == (("0", "1"), (5, 5))


@pytest.mark.parametrize(
    ("features", "encoder", "message"),
    [
        (np.full((5, 12), np.nan), None, "luad_7 hold NaN"),
        (np.full((5, 12), 1e300), None, "luad_7 hold NaN or infinite"),
        (np.ones((5, 13)), None, "luad_7 has 13 features a patch, where most have 12"),
        (np.ones(0), None, "luad_7 is empty"),
        (np.ones(12), None, "luad_7 have the shape"),
        (np.array([[b"a"] * 12]), None, r"luad_7\.h5 is damaged"),
        (np.ones((5, 12)), "conch", "luad_7 are from conch, and most are from uni"),
    ],
)
def test_bad_features_are_named_before_training(tmp_path, features, encoder, message):
    write_planted(tmp_path)
    for name in ("coad_5", "coad_6"):
        write_bag(tmp_path / "features" / f"{name}.h5", np.eye(12), encoder="uni")
    write_bag(tmp_path / "features" / "luad_7.h5", features, encoder=encoder)
    assert [problem.slide for problem in plan_study(None, features=tmp_path / "features").problems] == ["luad_7"]
    with pytest.raises(HistoviewError, match=message):
        train_classifier(study_of_features(tmp_path), tmp_path / "model.hvm")
    assert not (tmp_path / "model.hvm").exists()


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ((("a", "", 9), ("b", "", 9), ("rare", "", 5)), "Too few patients have the class rare"),
        ((("a", "", 9), ("b", "", 9), ("rare", "", 2)), "Only test slides have the class rare"),
        ((("a", "", 9),), "only the class a"),
    ],
)
def test_classes_are_checked_before_training(tmp_path, counts, message):
    with pytest.raises(HistoviewError, match=message):
        train_classifier(study_of_features(write_planted(tmp_path, counts)))


def test_the_command_line_goes_from_files_to_diagnoses_past_a_bad_one(cli, tmp_path):
    features, model = write_planted(tmp_path) / "features", tmp_path / "model.hvm"
    assert not cli("init", tmp_path / "study", "--features", features, "--labels", tmp_path / "labels.csv").code
    done = cli("train", "classifier", tmp_path / "study", "--out", model, "--pooling", "max", "--json")
    assert done.json["recipe"]["pooling"] == "max" and done.json["out_of_fold"]["accuracy"] > 0.9
    new = tmp_path / "new"
    write_bag(new / "short.h5", np.ones((3, 5)))
    torch.save(torch.from_numpy(planted(np.random.default_rng(5), 2, 1, marked=1)).bfloat16(), new / "a.1.pt")
    done = cli("predict", model, new, "--out", tmp_path / "out")
    assert done.code == 1 and "short has 5 features a patch, and the model takes 12" in done.err
    found = [(row["slide"], row["status"], row["label"]) for row in rows_of(tmp_path / "out" / "slides.csv")]
    assert found == [("a.1", "ok", "coad"), ("short", "bad features", "")]
    assert rows_of(tmp_path / "out" / "a.1.patches.csv")[0]["x"] == ""


def test_a_replaced_file_is_diagnosed_again(learnt, tmp_path):
    study, model = learnt
    path = shutil.copy(study.case("normal_0").record.features, tmp_path / "a.h5")
    assert not predict(model, [path], tmp_path / "out").results["a"].unfamiliar
    write_bag(path, np.ones((4, 12)))
    predict(model, [path], tmp_path / "out")
    assert len(read_result(tmp_path / "out", "a").cells) == 4


def test_a_model_of_imported_features_takes_no_pixels_and_lends_no_encoder(learnt, cohort, tmp_path):
    (problem,) = predict(learnt[1], [cohort / "slides" / "s01.tif"], tmp_path).problems
    assert "Give its feature file" in problem.message
    with pytest.raises(HistoviewError, match="holds no encoder"):
        load_encoder(learnt[1].path)


def test_clams_and_tridents_folders_are_taken_as_they_are(tmp_path):
    write_bag(tmp_path / "h5_files" / "a.h5", np.ones((2, 3)), [(0, 0), (100, 0)], patch_size_level0=400)
    for folder, name in (("pt_files", "a"), ("pt_files", "b")):
        (tmp_path / folder).mkdir(exist_ok=True)
        torch.save(torch.ones(2, 3), tmp_path / folder / f"{name}.pt")
    with h5py.File(tmp_path / "a_patches.h5", "w") as file:
        file["coords"] = np.zeros((2, 2))
    files = find_feature_files(tmp_path)
    assert {name: path.suffix for name, path in files.items()} == {"a": ".h5", "b": ".pt"}
    assert FeatureFile.open("a", files["a"]).places()[2].tolist() == [[0, 0, 400], [100, 0, 400]]
    write_bag(tmp_path / "features_uni" / "a.h5", np.ones((2, 3)))
    with pytest.raises(HistoviewError, match="a has two feature files"):
        find_feature_files(tmp_path)


def test_a_pt_file_runs_no_code(tmp_path):
    class Harmful:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Harmful(), tmp_path / "a.pt")
    with pytest.raises(FeaturesError, match=r"a\.pt"):
        FeatureFile.open("a", tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_features_unlike_the_training_ones_are_marked(tmp_path):
    for path in (write_planted(tmp_path) / "features").iterdir():
        with h5py.File(path, "r+") as file:
            file["features"][:] += 10
    study = study_of_features(tmp_path)
    write_bag(tmp_path / "odd.h5", planted(np.random.default_rng(0), 0))
    results = predict(train_classifier(study).model, [study.case("normal_0"), tmp_path / "odd.h5"], tmp_path / "out")
    assert [summary.unfamiliar for summary in results.results.values()] == [False, True]


def test_at_half_stride_a_hot_patch_peaks_at_its_own_position(learnt, tmp_path):
    corners = 1000 + 128 * np.indices((4, 5)).reshape(2, -1).T
    features = np.roll(planted(np.random.default_rng(1), 1, marked=1), 6, axis=0)
    write_bag(tmp_path / "half.h5", features, corners, patch_size_level0=256)
    predict(learnt[1], [tmp_path / "half.h5"], tmp_path / "out")
    result = read_result(tmp_path / "out", "half")
    peak = np.nanargmax(result.grid.raster(result.cells, result.maps["evidence"]))
    assert len(set(result.cells)) == 20
    assert result.grid.centres(np.array([peak])).tolist() == [(corners[6] + 128).tolist()]
