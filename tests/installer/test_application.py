import os
import subprocess
import sys
from pathlib import Path

import pytest

from histoview.encoders.catalog import BUILT_IN
from histoview.files import user_folder
from installer import application, bundle
from installer.commands import main
from installer.environment import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="would change this desktop's real settings")


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file() or path.is_symlink()}


@pytest.fixture
def offline(python, tmp_path):
    """A bundle, made as usual but of empty files."""
    (tmp_path / "model.safetensors").write_text("weights")
    python.answers |= {"hf_hub_download": str(tmp_path / "model.safetensors"), "supplied": str(tmp_path / "supplied")}
    assert main(["bundle", str(tmp_path / "bundle")]) == 0
    (tmp_path / "bundle/wheels").mkdir()
    (tmp_path / "bundle/wheels/histoview-1-py3-none-any.whl").touch()
    python.calls.clear()
    return tmp_path / "bundle"


def test_the_installed_uninstaller_removes_the_program_and_nothing_else(user, python):
    kept = {user_folder("data") / "slides/a/outlines.geojson", user / "study/study.toml"}
    for path in kept:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    assert main(["install"]) == main(["install"]) == 0
    assert python.ran(f"pip install --no-compile {ROOT} ")
    uninstall = [sys.executable, application.for_this_user().installer, "uninstall"]
    subprocess.run(uninstall, env=os.environ | {"PATH": ""}, check=True)
    assert files_in(user) == kept


@pytest.mark.parametrize("words", [["uninstall"], ["update"], ["install", "--from", "no-such.whl"]])
def test_mistakes_change_nothing(user, python, capsys, words):
    assert main(words) == 1
    assert capsys.readouterr().err.startswith("Error: ")
    assert not files_in(user)


def test_a_failed_install_adds_no_menu_entry_and_can_be_removed(user, python):
    python.answers["pip install"] = None
    assert main(["install"]) == 1
    assert not list(user.rglob("*.desktop"))
    assert main(["uninstall"]) == 0
    assert not files_in(user)


def test_update_pulls_the_checkout_and_runs_its_newer_installer(user, python, tmp_path):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words], check=True)

    origin, clone = tmp_path / "origin", tmp_path / "clone"
    git("init", origin)
    git("-C", origin, "commit", "--allow-empty", "-m", "First")
    git("clone", origin, clone)
    main(["install", "--from", str(clone)])
    (origin / "installer").mkdir()
    (origin / "installer/run.py").write_text("import sys; open(__file__ + '.ran', 'w').write(' '.join(sys.argv[1:]))")
    git("-C", origin, "add", ".")
    git("-C", origin, "commit", "-m", "Second")
    assert main(["update"]) == 0
    assert (clone / "installer/run.py.ran").read_text() == f"install --from {clone}"


def test_a_bundle_installs_with_no_index_and_supplies_the_weights(user, python, offline, tmp_path):
    assert main(["install", "--from", str(offline)]) == 0
    assert python.ran("pip install") == python.ran("--no-index") != []
    assert {call.split()[-1] for call in python.ran("supplied")} == {f"timm/{name}" for name in BUILT_IN.values()}
    assert (tmp_path / "supplied/model.safetensors").read_text() == "weights"
    assert Path(offline, "installer/run.py").exists()


def test_a_bundle_for_another_python_says_so(user, offline, monkeypatch, capsys):
    monkeypatch.setattr(bundle, "_machine", lambda: "Python 4.0 on win amd64")
    assert main(["install", "--from", str(offline)]) == 1
    assert "and this is Python 4.0" in capsys.readouterr().err


def test_a_bundle_is_not_written_over_other_files(python, tmp_path):
    (tmp_path / "notes.txt").touch()
    assert main(["bundle", str(tmp_path)]) == 1
    assert not python.calls
