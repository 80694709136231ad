import shutil

import h5py
import numpy as np
import pytest

import histoview as hv
from histoview.classifier.recipe import Recipe
from histoview.errors import HistoviewError
from histoview.importers.feature_files import FeatureFile
from tests.support.bags import study_of_features, write_bag
from tests.support.cohort import SPEC, planted_slide
from tests.support.encoders import save_as_model, tiny_encoder

BRIEF = Recipe(name="default", epochs=1)


def embedded(cohort, folder, **options):
    hv.embed([cohort / "slides"], folder / "features", **{"patches": SPEC} | options)
    shutil.copy(cohort / "labels.csv", folder)
    return folder


@pytest.fixture(scope="module")
def classifiers(cohort, trained, tmp_path_factory):
    """One that learnt from `embed`'s files, and one that holds the same encoder."""
    study = study_of_features(embedded(cohort, tmp_path_factory.mktemp("embedded")))
    own = Recipe(name="default", epochs=1, encoder="resnet18", smallest_input=0)
    path = study.folder.parent / "own.hvm"
    return study, [
        hv.train_classifier(study, recipe=BRIEF).model,
        hv.train_classifier(trained.study, path, recipe=own, register=False).model,
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"patches": hv.PatchSpec(64, 1.0)}, "patches of 64 pixels"),
        ({"patches": hv.PatchSpec(32, 2.0)}, "2 microns per pixel"),
        ({"encoder": "densenet121"}, "with the weights"),
    ],
)
def test_features_of_another_scale_or_weights_are_refused_everywhere(classifiers, cohort, tmp_path, options, said):
    study, models = classifiers
    slide, options = cohort / "slides/s01.tif", {"patches": SPEC} | options
    odd = hv.embed([slide], tmp_path / "odd", **options).results["s01"].path
    for number, model in enumerate(models):
        done = hv.predict(model, [odd, study.case("s02").record.features], tmp_path / f"out{number}")
        assert [(problem.slide, said in problem.message) for problem in done.problems] == [("s01", True)]

    mixed = shutil.copytree(study.folder.parent / "features", tmp_path / "features")
    with pytest.raises(HistoviewError, match="made from another"):
        hv.embed([slide], mixed, **options)
    shutil.copy(odd, mixed)
    plan = hv.plan_study(None, cohort / "labels.csv", features=mixed)
    assert [(problem.slide, said in problem.message) for problem in plan.problems] == [("s01", True)]
    with pytest.raises(HistoviewError, match=said):
        hv.train_classifier(hv.create_study(tmp_path / "study", plan), recipe=BRIEF)


def test_features_carry_what_their_encoder_was_trained_on(cohort, trained, tmp_path):
    study = study_of_features(embedded(cohort, tmp_path, encoder=str(trained.model.path)))
    model = hv.train_classifier(study, recipe=BRIEF).model
    assert hv.evaluate(model, study, tmp_path / "fair").scores.counts["slides"] == 4
    with pytest.raises(HistoviewError, match="trained on slides or patients that are tested here"):
        hv.cross_validate("classifier", study, tmp_path / "folds", folds=2, recipe=BRIEF)

    table = tmp_path / "labels.csv"
    table.write_text(table.read_text().replace("s01,patient1,tumor,train", "s01,stranger,tumor,test"))
    with pytest.raises(HistoviewError, match="tested here: s01"):
        hv.create_study(tmp_path / "leaky", hv.plan_study(None, table, features=tmp_path / "features"))


def test_a_fine_tuned_encoders_features_that_do_not_say_are_refused(cohort, tmp_path):
    save_as_model(tiny_encoder(name="resnet18, fine-tuned (12345678)"), tmp_path / "tuned.hvm")
    done = hv.embed([cohort / "slides/s01.tif"], tmp_path, encoder=str(tmp_path / "tuned.hvm"), patches=SPEC)
    with h5py.File(path := done.results["s01"].path, "r+") as file:
        del file["features"].attrs["encoder_seen"]
    with pytest.raises(HistoviewError, match="Run `embed` again"):
        FeatureFile.open("s01", path)


def test_tridents_magnification_is_a_scale(tmp_path):
    sources = []
    for power in (20, 10):
        write_bag(tmp_path / "a.h5", np.ones((2, 3)), np.eye(2), patch_size=256, target_magnification=power)
        sources.append(FeatureFile.open("a", tmp_path / "a.h5").source)
    assert sources[0].differs_from(sources[1]) == tuple(f"patches at {mpp} microns per pixel" for mpp in (0.5, 1))


def test_features_of_another_image_than_the_slide_are_refused(own_cohort, tmp_path):
    slides, features = own_cohort / "slides", tmp_path / "features"
    hv.embed([slides / "s01.tif", slides / "s02.tif"], features, patches=SPEC)
    planted_slide(slides / "s01.tif", seed=99)
    plan = hv.plan_study(slides, own_cohort / "labels.csv", features=features)
    assert [(problem.slide, "another image" in problem.message) for problem in plan.problems] == [("s01", True)]
