"""A small cohort with a planted signal: tumour is coarse blotches, and benign tissue is fine grain."""

import cv2
import numpy as np
import shapely

from histoview.files import write_csv
from histoview.outlines.outline import Outline
from histoview.outlines.writing import write_outlines
from histoview.slides.grid import PatchSpec
from histoview.workflows.intake.create import create_study, plan_study
from tests.support.slides import write_slide

SPEC = PatchSpec(32, 1.0)
SIDE = 14  # cells; the tissue is the inner 12 by 12


def planted_slide(path, lesion=None, seed=0, mpp=1.0):
    """`lesion` is (column, row, width, height) in cells."""
    rng, size = np.random.default_rng(seed), SPEC.size

    def texture(grain):
        dots = rng.random((SIDE * size // grain,) * 2) < 0.35
        nuclei = cv2.resize(dots.astype(np.uint8), None, fx=grain, fy=grain, interpolation=cv2.INTER_NEAREST)
        return np.array([(225, 150, 195), (95, 55, 140)], np.uint8)[nuclei]

    pixels = np.full((SIDE * size, SIDE * size, 3), 243, np.uint8)
    pixels[size:-size, size:-size] = texture(2)[size:-size, size:-size]
    if lesion:
        x, y, width, height = np.multiply(lesion, size)
        pixels[y : y + height, x : x + width] = texture(8)[y : y + height, x : x + width]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_slide(path, pixels, mpp)
    return path


def lesion_outline(lesion, kind="tumor"):
    x, y, width, height = np.multiply(lesion, SPEC.size)
    return Outline(shapely.box(x, y, x + width, y + height), kind)


def lesion_of(number):
    return (2 + number % 3, 2 + number % 4, 6, 6) if number % 2 else None


def write_cohort(folder):
    """slides/, annotations/ and labels.csv: s01 to s10 train, s11 to s14 test; the odd ones have tumour."""
    rows = []
    for number in range(1, 15):
        name, lesion = f"s{number:02d}", lesion_of(number)
        planted_slide(folder / "slides" / f"{name}.tif", lesion, number)
        if lesion:
            write_outlines(folder / "annotations" / f"{name}.xml", [lesion_outline(lesion)])
        rows.append((name, f"patient{number}", "tumor" if lesion else "normal", "test" if number > 10 else "train"))
    write_csv(folder / "labels.csv", ("slide", "patient", "label", "split"), rows)
    return folder


def make_study(folder, cohort, **settings):
    plan = plan_study(cohort / "slides", cohort / "labels.csv", cohort / "annotations")
    return create_study(folder, plan, patches=SPEC, **settings)
