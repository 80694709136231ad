"""Fine-tuning on two labels, one inside the other: a slide's anatomic site, and its diagnosis given the site."""

from collections.abc import Iterable

import numpy as np
import torch

from histoview.encoders.training import TrainingTask
from histoview.metrics.measures import balancing_weights, confusion_matrix


class Hierarchy:
    """A network's outputs are a logit for each site, then one for each (site, diagnosis) that occurs."""

    def __init__(self, labels: Iterable[tuple[str, str]]) -> None:
        self.pairs = sorted(set(labels))
        self.sites, self.diagnoses = (sorted(set(names)) for names in zip(*self.pairs, strict=True))
        self.outputs = len(self.sites) + len(self.pairs)
        self._site_of, self._diagnosis_of = torch.from_numpy(self.numbered(self.pairs)).T

    def numbered(self, labels: Iterable[tuple[str, str]]) -> np.ndarray:
        return np.array([(self.sites.index(site), self.diagnoses.index(name)) for site, name in labels], np.int64)

    def log_probabilities(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Of each site, of each pair's diagnosis given its site, and of each diagnosis."""
        site_of, diagnosis_of = self._site_of.to(logits.device), self._diagnosis_of.to(logits.device)
        sites, pairs = logits[:, : len(self.sites)].log_softmax(1), logits[:, len(self.sites) :]
        given_site = pairs - _summed(pairs, site_of, len(self.sites))[:, site_of]
        return sites, given_site, _summed(given_site + sites[:, site_of], diagnosis_of, len(self.diagnoses))

    def losses(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """For each patch, the cross-entropy of its site plus that of its diagnosis."""
        sites, _, diagnoses = self.log_probabilities(logits)
        return -(sites.gather(1, targets[:, :1]) + diagnoses.gather(1, targets[:, 1:]))[:, 0]

    def task(
        self, pixels: np.ndarray, targets: np.ndarray, training: np.ndarray, validation: np.ndarray, epochs: int
    ) -> TrainingTask:
        """Every diagnosis weighs the same. The curve shows the accuracy of the `validation` rows' diagnoses."""
        count = len(self.diagnoses)
        weights = torch.zeros(count)
        balancing = balancing_weights(targets[training, 1])
        weights[targets[training, 1]] = torch.from_numpy(balancing / balancing.mean()).float()

        def loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
            return (self.losses(logits, truth) * weights.to(logits.device)[truth[:, 1]]).mean()

        def accuracy(logits: np.ndarray, truth: np.ndarray) -> float:
            called = self.log_probabilities(torch.from_numpy(logits))[2].argmax(1).numpy()
            return float(confusion_matrix(truth[:, 1], called, count).trace() / len(truth))

        return TrainingTask(
            "Fine-tuning", pixels, targets, [training] * epochs, self.outputs, loss, validation, accuracy
        )


def _summed(logs: torch.Tensor, group_of: torch.Tensor, groups: int) -> torch.Tensor:
    """The log of the sum of each group's columns."""
    outside = group_of != torch.arange(groups, device=logs.device)[:, None]
    return logs[:, None].masked_fill(outside, -torch.inf).logsumexp(2)
