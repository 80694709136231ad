import pytest

from tests.fuzz.outlines import SEEDS, fuzz


@pytest.mark.parametrize("form", SEEDS)
def test_mutated_files_are_read_or_clearly_refused(form, tmp_path):
    tried, accepted, faults = fuzz(form, tmp_path, 0, lambda tried: tried < 60)
    assert faults == {}
    assert 0 < accepted < tried
