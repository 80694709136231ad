import os

os.environ["NAPARI_CONFIG"] = ""  # before napari is imported, or its fixtures reset the user's settings

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Keeps the tests out of the user's own settings, outlines and caches."""
    os.environ["HISTOVIEW_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty user folder, for tests of what histoview remembers."""
    monkeypatch.setenv("HISTOVIEW_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared():
    """The public data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder
