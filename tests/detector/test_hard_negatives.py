import numpy as np

from histoview.detector.experts import TrainingPatches
from histoview.detector.hard_negatives import with_hard_negatives
from histoview.detector.partition import A, C


def test_later_epochs_give_a_share_of_their_negatives_to_the_false_alarms():
    rows = np.arange(3000)
    sets, corrected = np.where(rows < 1500, A, C), (rows >= 1500) & (rows < 1550)
    patches = TrainingPatches(np.empty(0), sets, [rows], rows[:0], rows[:0], corrected)
    later = with_hard_negatives([rows] * 4, 2, patches, lambda some: some.astype(float), 0.3)
    assert len(later) == 2
    for epoch in later:
        assert epoch[:1550].tolist() == rows[:1550].tolist()  # tumour and corrections stay
        assert 0.3 < np.mean(epoch[1550:] >= 2900) < 0.4
