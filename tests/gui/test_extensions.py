"""The example plugins, and broken ones, as the window shows them. tests/plugins installs the examples with pip."""

import tomllib
from pathlib import Path

import pytest
from qtpy.QtWidgets import QFileDialog

from histoview import extensions
from histoview.study.study import Study
from tests.support.controls import open_tab, pick

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"


@pytest.fixture
def installed(study, tmp_path, monkeypatch):
    """Each example's entry point, with one that cannot be imported beside it."""
    lines = []
    for project in sorted(PLUGINS.glob("*/pyproject.toml")):
        monkeypatch.syspath_prepend(project.parent)
        for group, points in tomllib.loads(project.read_text())["project"]["entry-points"].items():
            lines += [f"[{group}]", *map(" = ".join, points.items()), f"bad-{project.parent.name} = absent:thing"]
    (package := tmp_path / "site" / "examples-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: examples\nVersion: 1\n")
    (package / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(package.parent)
    extensions._scan.cache_clear()
    yield
    extensions._scan.cache_clear()


def test_each_example_is_offered_and_each_broken_one_is_reported_and_left_out(
    installed, app, study, tmp_path, monkeypatch
):
    app.open(study.folder)
    (source := tmp_path / "drawn.wkt").write_text("tumor\tPOLYGON ((0 0, 4 0, 4 3, 0 0))")
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *given: ([source] * ("*.wkt" in given[-1]), ""))
    app.press("Ctrl+Shift+I")
    assert app.editor.outlines[-1].geometry.area == 6

    methods = open_tab(app, "Sample").rule.boxes["method"]
    pick(methods, "typical")
    app.settle()
    assert Study.open(study.folder).settings.sampling.method == "typical"

    form = open_tab(app, "Train").form
    pick(form.encoder, "resnet18-grey")
    assert form.request.encoder == "resnet18-grey"

    assert methods.findText("bad-typical-sampler") == form.encoder.findText("bad-grey-encoder") == -1
    errors = " ".join(message.text for message in app.messages if message.is_error)
    assert all(f"bad-{name}" in errors for name in ("wkt-outlines", "typical-sampler", "grey-encoder"))
    app.messages[:] = [message for message in app.messages if "bad-" not in message.text]
