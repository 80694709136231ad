"""What the first release's docs and example plugins show, and so what people's programs import."""

from pkgutil import resolve_name

import pytest

SHOWN = {
    "histoview": """Compute HistoviewError ModelFile PatchSpec Progress Study Study.amend Study.cases_in Study.set
        Study.trying compare convert create_study cross_validate embed evaluate export_images export_patches
        export_reviews find_similar open_slide partition_study plan_study predict read_result relink report_slide
        run_demo sample_study slide_info train_classifier train_detector train_encoder""",
    "histoview.classifier.recipe": "RECIPES",
    "histoview.detector.fusion": "FOREST METHODS Learner Method",
    "histoview.detector.recipe": "RECIPES PartitionRule",
    "histoview.detector.sampling": "Pool by_cluster",
    "histoview.encoders.card": "EncoderCard",
    "histoview.encoders.catalog": "resnet18 timm_encoder",
    "histoview.encoders.encoder": "Encoder",
    "histoview.jobs.progress": "Progress",
    "histoview.outlines.outline": "Outline OutlineError",
    "histoview.outlines.reading": "read_outlines",
    "histoview.outlines.regions": "tumour_region",
    "histoview.outlines.source": "OutlineFormat Source Source.area Source.json Source.vertices Source.xml",
    "histoview.slides.grid": "PatchSpec",
    "histoview.slides.patches": "PatchReader",
    "histoview.slides.slide": "open_slide",
    "histoview.slides.tissue": "detect_tissue",
}


@pytest.mark.parametrize("module", SHOWN)
def test_each_name_is_where_it_was(module):
    for name in SHOWN[module].split():
        assert resolve_name(f"{module}:{name}")
