import csv
import statistics

import pytest

from histoview.detector.recipe import RECIPES
from histoview.errors import Cancelled
from histoview.jobs.progress import Epoch, Progress
from histoview.workflows.evaluation.compare import compare, variants


def test_each_variant_differs_from_the_default_in_one_thing(study):
    recipes = variants(study)
    default = recipes["default"]
    differences = {
        name: {field for field, value in recipes[name] if value != getattr(default, field)} - {"name"}
        for name in ("random", "all-patches", "one-expert")
    }
    assert differences == {"random": {"sampling"}, "all-patches": {"sampling"}, "one-expert": {"single_expert"}}
    assert recipes["paper"].schedule == RECIPES["paper"].schedule


def test_a_comparison_resumes_and_keeps_only_whole_training_times(cli, study, tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "default", RECIPES["quick"])
    events = []
    stopping = Progress(events.append, lambda: any(isinstance(event, Epoch) for event in events))
    with pytest.raises(Cancelled):
        compare(study, tmp_path, only=["one-expert"], progress=stopping)

    words = ("compare", study.folder, "--out", tmp_path, "--seeds", 2, "--only", "one-expert")
    found = cli(*words, "--json").json
    (row,), (resumed, whole) = found["rows"], (run["measures"] for run in found["runs"])
    assert resumed["seconds"] is None and row["seconds"] == whole["seconds"] > 0
    assert row["patch_auc_sd"] == statistics.stdev([resumed["patch_auc"], whole["patch_auc"]])
    assert row["patches"] == 3 * 4 * 36
    (written,) = csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines())
    assert float(written["patch_auc"]) == row["patch_auc"] > 0.9
    assert cli(*words, "--json").json == found
    assert f"{row['patch_auc']:.3f} ± {row['patch_auc_sd']:.3f}" in cli(*words).out


def test_an_unknown_variant_is_refused_with_the_known_ones(cli, study, tmp_path):
    ran = cli("compare", study.folder, "--out", tmp_path, "--only", "best")
    assert (
        ran.code == 1
        and "default, random, all-patches, no-hard-negatives, one-expert, three-networks, paper" in ran.err
    )
