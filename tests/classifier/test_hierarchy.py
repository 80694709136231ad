import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from histoview.classifier.hierarchy import Hierarchy

LABELS = st.sets(st.tuples(st.sampled_from(["", "colon", "lung"]), st.sampled_from("abcd")), min_size=1)


@given(LABELS, st.sampled_from([1, 1000]))
def test_probabilities_sum_to_one_within_each_site_and_overall(labels, scale):
    hierarchy = Hierarchy(labels)
    logits = scale * torch.randn(4, hierarchy.outputs, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    sites, given_site, diagnoses = (each.exp() for each in hierarchy.log_probabilities(logits))
    within = [given_site[:, [its == site for its, _ in hierarchy.pairs]] for site in hierarchy.sites]
    for each in (sites, diagnoses, *within):
        assert each.sum(1).tolist() == pytest.approx([1] * 4)


def test_a_diagnosis_of_two_sites_is_summed_over_them_and_both_losses_weigh_the_same():
    hierarchy = Hierarchy([("colon", "cancer"), ("colon", "normal"), ("lung", "normal")])
    logits = torch.tensor([[0.6, 0.4, 0.25, 0.75, 0.123]]).log().requires_grad_()
    assert hierarchy.log_probabilities(logits)[2].exp()[0].tolist() == pytest.approx([0.15, 0.6 * 0.75 + 0.4])
    loss = hierarchy.losses(logits, torch.from_numpy(hierarchy.numbered([("lung", "normal")])))
    assert loss.item() == pytest.approx(-math.log(0.4) - math.log(0.85))
    loss.backward()
    assert logits.grad.isfinite().all()
