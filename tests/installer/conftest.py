import shutil
from types import SimpleNamespace

import pytest

from installer.environment import Environment


@pytest.fixture
def user(tmp_path, monkeypatch):
    """An empty home folder with an awkward name, on any of the three systems."""
    home = tmp_path / "Zoë's 100% $home"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("LOCALAPPDATA", str(home / "Local"))
    monkeypatch.setenv("APPDATA", str(home / "Roaming"))
    for name in ("XDG_DATA_HOME", "HISTOVIEW_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    home.mkdir()
    return home


@pytest.fixture
def python(monkeypatch):
    """Stands in for every environment's Python, so that nothing is installed and no index is asked.

    `calls` are its command lines. One that holds a key of `answers` prints that answer, or fails if it is None.
    """
    fake = SimpleNamespace(calls=[], answers={})
    fake.ran = lambda text: [call for call in fake.calls if text in call]

    def ask(self, *words, **_):
        fake.calls.append(" ".join(map(str, words)))
        return next((answer for text, answer in fake.answers.items() if text in fake.calls[-1]), "")

    def create(self):
        self.scripts.mkdir(parents=True, exist_ok=True)
        self.python.touch()

    monkeypatch.delenv("HISTOVIEW_TORCH", raising=False)
    monkeypatch.setattr(Environment, "ask", ask)
    monkeypatch.setattr(Environment, "create", create)
    monkeypatch.setattr(Environment, "pip", lambda self, *words: ask(self, "pip", *words) is not None)
    monkeypatch.setattr(Environment, "run", lambda self, *words, **_: int(ask(self, *words) is None))
    return fake
