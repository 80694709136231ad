import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from installer import checkout, torch_build
from installer.commands import main
from installer.environment import PINS, ROOT, Environment


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("first")
    monkeypatch.setattr(checkout, "ROOT", tmp_path)
    return tmp_path


def test_it_needs_only_the_standard_library(tmp_path):
    done = subprocess.run([sys.executable, "-S", ROOT / "installer/run.py", "-h"], cwd=tmp_path, capture_output=True)
    assert b"uninstall" in done.stdout


def test_every_requirement_has_a_pin_that_meets_it():
    lines = (line.partition(";")[0].split("==") for line in PINS.read_text().splitlines() if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in lines}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            assert wanted.name == "histoview" or pins[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_environment_is_reused_until_the_requirements_change(python, root):
    assert main(["test", "-k", "x"]) == main(["lint"]) == 0
    assert len(python.ran("--editable")) == 1
    assert python.ran("-m pytest") == ["-m pytest -k x"]
    (root / "pyproject.toml").write_text("second")
    main(["lint"])
    assert len(python.ran("--editable")) == 2


def test_a_failed_set_up_is_reported_and_tried_again(python, capsys):
    python.answers["--editable"] = None
    assert main(["test"]) == 1
    assert "pip could not get the packages" in capsys.readouterr().err
    python.answers.clear()
    python.calls.clear()
    assert main(["test"]) == 0
    assert python.ran("--editable")


def test_pins_give_way_where_they_cannot_be_met(python):
    python.answers["--constraint"] = None
    assert main(["test"]) == 0
    assert ["--constraint" in call for call in python.ran("--editable")] == [True, False]


def test_lint_runs_every_check_and_fails_if_one_does(python):
    python.answers["ruff check"] = None
    assert main(["lint"]) == 1
    assert python.ran("mypy")


@pytest.mark.parametrize(("screen", "advice", "window"), [("True", "", 1), ("False", "", 0), ("True", "Get libGL", 0)])
def test_the_demo_runs_without_a_window_where_none_can_open(python, capsys, screen, advice, window):
    python.answers |= {"has_screen": screen, "library_advice": advice}
    assert main(["demo", "--seed", "2"]) == 0
    assert python.calls[-1].endswith("demo --seed 2" if window else "demo --seed 2 --no-gui")
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("system", "nvidia", "backend"),
    [
        ("linux", False, "cpu"),
        ("linux", True, "auto"),
        ("win32", False, "default"),
        ("win32", True, "auto"),
        ("darwin", False, "default"),
    ],
)
def test_the_torch_build_suits_the_machine(system, nvidia, backend):
    assert torch_build.best_backend(system, nvidia) == backend


@pytest.mark.parametrize(
    ("answers", "choice", "uv_calls"),
    [
        ({}, "", 2),
        ({"--dry-run": None}, "", 1),
        ({"config list": "global.index-url='a mirror'"}, "", 0),
        ({"version('torch')": torch_build._pinned()[0].removeprefix("torch==") + "+cpu"}, "", 0),
        ({}, "default", 0),
    ],
    ids=["reachable", "unreachable", "a site's mirror", "installed already", "turned off"],
)
def test_pytorchs_index_is_used_only_where_it_helps(python, root, monkeypatch, answers, choice, uv_calls):
    monkeypatch.setattr(torch_build, "best_backend", lambda *_: "cpu")
    monkeypatch.setenv("HISTOVIEW_TORCH", choice)
    python.answers |= answers
    torch_build.install_torch(Environment(root))
    assert len(python.ran("--torch-backend cpu torch==")) == uv_calls
