import csv
import subprocess
import sys

import pytest

from histoview.errors import HistoviewError
from histoview.models.encoder_choice import load_encoder


def test_the_main_job(cli, cohort, trained, tmp_path):
    study, slides, model = tmp_path / "study", cohort / "slides", tmp_path / "detector.hvm"
    inputs = ("--labels", cohort / "labels.csv", "--annotations", cohort / "annotations", "--patch-size", 32)
    assert cli("init", study, slides, *inputs, "--json").json["splits"] == {"train": 8, "held-out": 2, "test": 4}
    assert cli("partition", study, "--json").json["counts"]["A"] == 7 * 36
    assert cli("sample", study, "--clusters", 3, "--leave-out", "b2", "--json").json["sampled"]["B"] == 144
    assert cli("export", "patches", study, tmp_path / "patches.csv").code == 0
    with (tmp_path / "patches.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["slide", "x", "y", "size", "split", "set", "cluster", "z", "sampled"]
    sampled = {(row["split"], row["set"] + row["cluster"]) for row in rows if row["sampled"] == "1"}
    assert sampled == {("train", name) for name in ("A", "B0", "B1", "C0", "C1", "C2")}
    assert cli("export", "images", study, tmp_path / "images", "--json").json["images"] == 3 * 144
    assert len(list((tmp_path / "images/B").iterdir())) == 144
    assert "sensitivity" in cli("train", "detector", trained.study.folder, "--out", model).out
    done = cli("predict", model, slides / "s11.tif", slides / "gone.tif", "--out", tmp_path / "out", "--json")
    assert (done.code, [row["label"] for row in done.json["slides"]]) == (1, ["tumor", None])
    assert "gone.tif" in done.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("info {tmp}/none.svs", "none.svs"),
        ("partition {tmp}", "not a study"),
        ("partition {study} --overlap 2", "overlap"),
        ("sample {study} --method magic", "no sampler 'magic'"),
        ("train detector {study} --out {tmp}/m --recipe best", "no recipe 'best'"),
        ("predict {study}/study.toml {slide} --out {tmp}", "not a histoview model"),
        ("embed {slide} --out {tmp} --patch-size 1", "patch size"),
        ("embed {slide} --out {tmp} --encoder nonesuch", "no encoder 'nonesuch'"),
        ("embed {slide} --out {slide} --patch-size 32", "Could not write"),
        ("export patches {study} {study}/study.toml --no-sample", "not made by histoview"),
        ("export reviews {study} {study}/study.toml", "should end in .csv"),
        ("cross-validate detector {study} --out {tmp} --epochs 2", "--epochs is for classifiers"),
        ("amend {study} --class DCIS", "NAME=tumor"),
        ("amend {study} nobody --label x", "no slide named 'nobody'"),
        ("demo {study} --no-gui", "not empty"),
    ],
)
def test_bad_input_gets_one_clear_message(cli, study, tmp_path, words, message):
    places = {"tmp": tmp_path, "study": study.folder, "slide": study.cases[0].path}
    done = cli(*(word.format(**places) for word in words.split()), "--json")
    assert done.code == 1
    assert message in done.json["error"]
    assert done.err.endswith(f"Error: {done.json['error']}\n")


@pytest.mark.parametrize(("words", "message"), [("train study", "No such command"), ("evaluate m s", "--out")])
def test_a_wrong_command_line_gives_json_too(cli, words, message):
    done = cli(*words.split(), "--json")
    assert done.code == 2 and message in done.json["error"]


def test_a_study_stands_for_its_slides(cli, trained, tmp_path):
    done = cli("predict", trained.model.path, trained.study.folder, "--out", tmp_path, "--json")
    assert [row["slide"] for row in done.json["slides"]] == [case.name for case in trained.study.cases]


def test_diagnoses_with_no_outlines_are_sent_to_the_classifier(cli, study, tmp_path):
    study.amend({case.name: {"outlines": None, "label": "luad"} for case in study.cases})
    assert "train a classifier" in cli("train", "detector", study.folder, "--out", tmp_path / "m").err


def test_help_and_info_import_nothing_heavy(cohort):
    def imported(*words):
        log = subprocess.run([sys.executable, "-X", "importtime", "-m", "histoview", *words], capture_output=True)
        assert log.returncode == 0
        return {line.rpartition("|")[2].strip() for line in log.stderr.decode().splitlines()}

    assert "numpy" not in imported("--help") | imported("train", "--help") | imported("train", "detector", "--help")
    assert not imported("info", cohort / "slides/s01.tif") & {"torch", "sklearn", "scipy", "openvino", "napari"}


def test_the_demo_finds_the_tumour_on_unseen_slides(cli, home, tmp_path):
    try:
        load_encoder("resnet18")
    except HistoviewError:
        pytest.skip("needs ResNet-18's pretrained weights")
    done = cli("demo", tmp_path / "demo", "--no-gui", "--json")
    assert [row["label"] for row in done.json["slides"]] == [row["truth"] for row in done.json["slides"]]
    assert "synthetic" in done.err
