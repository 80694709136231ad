"""A new kind of model, whole in this file and registered as a plugin's is. It calls the darker tissue dense."""

import csv
import json
from dataclasses import dataclass

import numpy as np
import pytest
import shapely
from qtpy.QtWidgets import QLabel

import histoview as hv
from histoview import extensions
from histoview.encoders.card import EncoderCard
from histoview.frozen import Frozen
from histoview.jobs.progress import SILENT, Epoch
from histoview.metrics.outcomes import Outcome
from histoview.metrics.scores import BaseScores
from histoview.metrics.table import Table
from histoview.models.model_file import TrainedCard, write_model
from histoview.outlines.outline import Outline
from histoview.reports.page import Section
from histoview.reports.pictures import heatmaps
from histoview.reports.study_page import study_report
from histoview.slides.fine_map import MapWriter
from histoview.slides.patches import PatchReader
from histoview.study.leakage import seen_of
from histoview.study.models import Training, recipe_named, trained
from histoview.workflows.interface.model_kind import Description, ModelKind
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.patching.patches import patches_of
from tests.support.controls import open_tab

CLASSES = ("pale", "dense")
NO_NETWORK = EncoderCard(name="none", architecture="", dimensions=0, mean=(0, 0, 0), std=(1, 1, 1))


class Recipe(Frozen):
    name: str = "default"
    encoder: str | None = None


class DensityCard(TrainedCard):
    recipe: Recipe
    tissue_sensitivity: float
    threshold: float


@dataclass(frozen=True)
class Measured(Outcome):
    share: float = 0
    is_labelled = True


class DensityScores(BaseScores):
    def headline(self):
        shares = np.array([each.share for each in self.judged])
        return {"dense_share": self.interval(self.judged, lambda weights: float(weights @ shares / weights.sum()))}

    def titles(self):
        return {"dense_share": "Dense share"}


def brightness(case, spec, sensitivity):
    with case.open() as slide:
        patches = patches_of(case, spec, sensitivity, slide)
        return patches, PatchReader(slide, spec).read(patches.cells)[0].mean(axis=(1, 2, 3))


class Density(ModelKind):
    def train(self, study, out=None, *, recipe="default", seed=None, compute=None, register=True, progress=SILENT):
        recipe, settings, cases = recipe_named(recipe, self.recipes), study.settings, study.cases_in("train")
        grid = {"patches": settings.patches, "tissue_sensitivity": settings.tissue_sensitivity}

        def make(work, path):
            threshold = np.median(np.concatenate([brightness(case, *grid.values())[1] for case in cases]))
            learnt = {"threshold": threshold, "seen": seen_of(study, cases, ()), "curves": [Epoch("Median", 1, 1, 1)]}
            given = {"kind": self.name, "encoder": NO_NETWORK, "classes": CLASSES, "recipe": recipe, "seed": 0}
            write_model(path, DensityCard(**given, **grid, **learnt), {})

        key = " ".join(case.name for case in cases)
        return Training(trained(study, key, self.name, recipe.name, out, make, progress, register=register))

    def predict(self, request, case, slide, scratch, progress):
        card = request.model.card(DensityCard)
        patches, values = brightness(case, card.patches, card.tissue_sensitivity)
        dense, grid = np.float32(values < card.threshold), patches.grid
        maps = dict(zip(CLASSES, (1 - dense, dense), strict=True))
        with MapWriter(CLASSES, slide.size, grid.step) as writer:
            writer.paint(0, 0, np.nan_to_num([grid.raster(patches.cells, each) for each in maps.values()]))
            fine = writer.save(scratch / "map.ome.tif", patches.mpp)
        said = {"status": "ok", "headline": f"{dense.mean():.0%} dense", "measures": {"dense_share": dense.mean()}}
        shown = {"grid": grid, "cells": patches.cells, "maps": maps, "fine_map": fine, "map_step": fine.step}
        return SlideResult(name=case.name, path=case.path, mpp=patches.mpp, **said, **shown)

    def outlines(self, result):
        squares = result.squares(result.maps["dense"] > 0)
        return [Outline(shapely.box(x, y, x + size, y + size), "Predicted dense") for x, y, size in squares]

    def judge(self, model, study, cases, progress):
        return lambda case, outcome, summary, results: Measured(**vars(outcome), share=summary.measures["dense_share"])

    def report(self, study, done, commands, progress):
        table = Table("Density by slide", ("Slide", "Share"), [(o.name, o.share) for o in done.scores.judged])
        own = Section("Density", [table, *heatmaps(study, done.trials[0].results, done.scores, progress)])
        return study_report(study, done, commands, [own])

    def describe(self, model):
        return Description(scores={"Threshold": f"{model.card(DensityCard).threshold:.0f}"})


KIND = Density(
    "density", "Density", "Finds dense tissue.", DensityCard, {"default": Recipe()}, DensityScores, predicts=True
)


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    package = tmp_path / "site" / "density-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: density\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[histoview.model_kinds]\ndensity = {__name__}:KIND\n")
    monkeypatch.syspath_prepend(package.parent)
    extensions._scan.cache_clear()
    yield package / "entry_points.txt"
    extensions._scan.cache_clear()


def test_it_trains_predicts_and_is_evaluated_by_the_commands(cli, study, tmp_path):
    model, out, slide = tmp_path / "density.hvm", tmp_path / "out", study.case("s11").path
    assert "Threshold: " in cli("train", "density", study.folder, "--out", model).out
    assert "--epochs is for" in cli("train", "density", study.folder, "--out", model, "--epochs", 2).err

    assert "% dense" in cli("predict", model, slide, "--out", out).out
    result = hv.read_result(out, "s11")
    (row,) = csv.DictReader((out / "slides.csv").read_text().splitlines())
    assert (row["label"], row["probability"]) == ("", "")
    assert 0 < float(row["dense_share"]) == pytest.approx(result.maps["dense"].mean())
    assert (out / "s11.patches.csv").read_text().startswith("x,y,size,pale,dense")
    assert len(json.loads((out / "s11.geojson").read_text())["features"]) == result.maps["dense"].sum()
    assert result.fine_classes == CLASSES
    assert "% dense" in hv.report_slide(out, "s11", tmp_path / "s11.html").read_text("utf-8")

    done = cli("evaluate", model, study.folder, "--out", tmp_path / "scores", "--json").json
    shares = [float(row["dense_share"]) for row in csv.DictReader((tmp_path / "scores/slides.csv").open())]
    assert (done["dense_share"], done["counts"]["judged"]) == (pytest.approx(np.mean(shares)), len(shares))
    assert "Density by slide" in (tmp_path / "scores" / "report.html").read_text("utf-8")
    assert "was trained on" in cli("evaluate", model, study.folder, "--all-slides", "--out", tmp_path / "all").err

    folds = cli("cross-validate", "density", study.folder, "--folds", 2, "--out", tmp_path / "folds", "--json").json
    assert [list(fold) for fold in folds["folds"]] == [["dense_share"]] * 2


def test_without_its_plugin_its_results_still_open_and_the_model_says_what_it_needs(cli, study, plugin, tmp_path):
    model, out, slide = KIND.train(study).model, tmp_path / "out", study.case("s11").path
    hv.predict(model, [slide], out)
    plugin.unlink()
    extensions._scan.cache_clear()
    assert "% dense" in hv.report_slide(out, "s11", tmp_path / "s11.html").read_text("utf-8")
    assert "needs a plugin" in cli("predict", model.path, slide, "--out", out).err
    assert cli("train", "density", study.folder, "--out", tmp_path / "other.hvm").code == 2


def test_it_trains_scores_and_shows_in_the_window(app, study):
    app.open(study.folder)
    panel = open_tab(app, "Train")
    panel.form.kind.setCurrentText("Density")
    assert panel.form.purpose.text() == "Finds dense tissue."
    panel.form.start.click()
    app.until(lambda: app.workspace.trainer.models, 300)
    assert "Threshold" in [each.text() for each in panel.findChildren(QLabel)]

    app.session.show("s11")
    app.settle()
    panel.models.use.click()
    app.until(lambda: app.session.result and not app.workspace.scoring.is_busy, 300)
    assert app.session.overlays.current.legend.names == CLASSES
    assert open_tab(app, "Review").verdict.call.text().endswith("% dense")
