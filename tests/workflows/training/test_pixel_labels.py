import numpy as np
import pytest
import shapely

from histoview.detector.experts import BENIGN_PIXEL, TUMOR_PIXEL
from histoview.outlines.outline import Outline
from histoview.slides.patches import PatchReader
from histoview.workflows.patching.partition import partition_slide
from histoview.workflows.training.pixel_labels import labels_at, tumor_layers
from tests.support.cohort import SPEC
from tests.support.tissue_classes import banded_study

TUMOR = Outline(shapely.box(64, 64, 160, 256), "Tumor")


@pytest.mark.parametrize(
    ("beside", "gap"),
    [
        (Outline(shapely.box(164, 64, 200, 256), "Normal"), 0),
        (Outline(shapely.box(220, 64, 240, 256), "Normal"), BENIGN_PIXEL),
        (Outline(shapely.box(164, 64, 200, 256), "Exclusion"), BENIGN_PIXEL),
    ],
)
def test_a_gap_between_outlines_that_meet_is_unlabelled(tmp_path, beside, gap):
    study = banded_study(tmp_path, lambda _: [TUMOR, beside], 1)
    with study.cases[0].open() as slide:
        layers = tumor_layers(
            partition_slide(study, study.cases[0]), PatchReader(slide, SPEC), study.settings.partition
        )
    across = np.array([(x, 150) for x in (158, 162, 166, 210)])
    assert labels_at(layers, across).tolist() == [TUMOR_PIXEL, gap, BENIGN_PIXEL, BENIGN_PIXEL]
