import re
import shlex
from pathlib import Path

import pytest
import typer

import histoview
from histoview.cli.main import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def test_the_api_pages_examples_run_and_it_names_every_step(own_cohort, monkeypatch):
    monkeypatch.chdir(own_cohort)
    page, names = ROOT / "docs" / "api.md", {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["result"].label == "tumor"
    assert [name for name in histoview.__all__ if name.islower() and name not in page.read_text("utf-8")] == []


def test_every_command_in_the_docs_is_one_that_parses():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("histoview ")]
    assert commands
    for words in commands:
        command = typer.main.get_group(app)
        if len(words) == 1 and words[0] not in command.commands:
            words = ["view", *words]
        while hasattr(command, "commands"):
            command, words = command.commands[words[0]], words[1:]
        command.make_context("histoview", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
