"""A small cohort of three planted tissue classes, in bands whose edges lie off the patch grid."""

import cv2
import numpy as np
import shapely

from histoview.encoders.schedule import Schedule
from histoview.files import write_csv
from histoview.outlines.outline import Outline
from histoview.outlines.writing import write_outlines
from histoview.segmenter.recipe import Recipe
from histoview.workflows.intake.create import create_study, plan_study
from tests.support.cohort import SPEC
from tests.support.slides import write_slide

SIDE, RIM = 320, 48
RECIPE = Recipe(
    name="test", schedule=Schedule(learning_rate=6e-3, batch=16, epochs=3, stain=0.05), epoch_patches=(480, 480)
)
_LOOKS = {
    "Tumor": (8, (200, 130, 190), (70, 40, 130)),
    "Stroma": (2, (240, 170, 200), (215, 110, 160)),
    "Necrosis": (4, (190, 150, 140), (140, 80, 100)),
}


def bands(number):
    """The area of each class on slide `number`."""
    first, second = RIM + 56 + 8 * (number % 3), RIM + 136 + 8 * (number % 4)
    names = np.roll(list(_LOOKS), number).tolist()
    edges = zip(names, (RIM, first, second), (first, second, SIDE - RIM), strict=True)
    return {name: shapely.box(left, RIM, right, SIDE - RIM) for name, left, right in edges}


def banded_pixels(number):
    rng, pixels = np.random.default_rng(number), np.full((SIDE, SIDE, 3), 243, np.uint8)
    for name, area in bands(number).items():
        grain, *colours = _LOOKS[name]
        dots = (rng.random((SIDE // grain,) * 2) < 0.35).astype(np.uint8)
        texture = np.array(colours, np.uint8)[cv2.resize(dots, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)]
        left, top, right, bottom = map(int, area.bounds)
        pixels[top:bottom, left:right] = texture[top:bottom, left:right]
    return pixels


def every_class(number):
    """Some slides spell them another way."""
    spelling = {"Tumor": "tumour", "Stroma": "STROMA"} if number % 4 == 0 else {}
    return [Outline(area, spelling.get(name, name)) for name, area in bands(number).items()]


def banded_study(folder, outlines=every_class, slides=9, **columns):
    """b1 to b6 train, and the others test. It has no labels. `columns` are added to its table."""
    (folder / "slides").mkdir(parents=True)
    for number in range(1, slides + 1):
        write_slide(folder / "slides" / f"b{number}.tif", banded_pixels(number), 1.0)
        write_outlines(folder / "annotations" / f"b{number}.geojson", outlines(number))
    rows = [(f"b{n}", "test" if n > 6 else "train", *columns.values()) for n in range(1, slides + 1)]
    write_csv(folder / "table.csv", ("slide", "split", *columns), rows)
    plan = plan_study(folder / "slides", folder / "table.csv", folder / "annotations")
    return create_study(folder / "study", plan, patches=SPEC)
