import subprocess
import sys

import pytest

from histoview.workflows.interface.registry import BUILT_IN, kind_named
from histoview.workflows.interface.results import Summary


def test_a_kind_loads_when_it_is_wanted_and_none_imports_torch():
    script = """
import sys
from histoview.workflows.interface.registry import kinds
assert "histoview.kinds" not in sys.modules
assert kinds() and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_kind_goes_by_its_name_and_no_options_leave_its_recipes_alone(name):
    kind = kind_named(name)
    assert kind.name == name
    assert all(kind.with_options(recipe) == recipe for recipe in kind.recipes.values())


def test_an_unreliable_result_loses_its_headline():
    summary = Summary(name="a", path=None, status="ok", kind="segmenter", headline="0% tumour")
    assert summary.qualified().call == "0% tumour"
    assert summary.model_copy(update={"unfamiliar": True}).qualified().call == "Cannot assess"
