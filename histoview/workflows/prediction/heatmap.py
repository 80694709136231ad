"""A result's main map, as an overlay and over its slide's thumbnail."""

import textwrap

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from histoview.errors import HistoviewError
from histoview.outlines.colours import class_colour
from histoview.slides.grid import Grid
from histoview.slides.slide import Slide
from histoview.workflows.prediction.legends import OPACITY, Categories, Ramp
from histoview.workflows.prediction.overlay import Overlay
from histoview.workflows.prediction.results import SlideResult

PROBABILITY_MAP, CLASS_MAP = "Tumour probability", "Tissue classes"


def fine_overlays(result: SlideResult) -> list[Overlay]:
    """The main one first. There are none if the result has no fine map, or its file cannot be read."""
    try:
        if not ((fine := result.fine_map) and result.map_step and (classes := fine.channels)):
            return []
    except HistoviewError:
        return []
    grid, cells = result.grid, result.cells
    if len(classes) == 1:
        return [Overlay(PROBABILITY_MAP, grid, cells, result.maps["probability"], Ramp(high=result.hottest), fine)]
    chances = np.stack([result.maps[name] for name in classes])
    likeliest = np.where(np.isnan(chances[0]), np.nan, chances.argmax(axis=0))
    legend = Categories(classes, tuple(class_colour(name, classes) for name in classes))
    return [
        Overlay(CLASS_MAP, grid, cells, likeliest, legend, fine),
        *(
            Overlay(f"{name} probability", grid, cells, chances[at], Ramp(), fine, at)
            for at, name in enumerate(classes)
        ),
    ]


def main_overlay(result: SlideResult) -> Overlay:
    if fine := fine_overlays(result):
        return fine[0]
    values = result.maps["probability"] if "probability" in result.maps else result.maps["evidence"]
    top = result.hottest if "probability" in result.maps else max(float(np.nanmax(values)), 1e-30)
    return Overlay(PROBABILITY_MAP, result.grid, result.cells, values, Ramp(high=top))


def heatmap_picture(slide: Slide, result: SlideResult, longest: int = 1024) -> np.ndarray:
    """RGB. The colours are those that the window starts with."""
    picture, overlay = slide.thumbnail(longest), main_overlay(result)
    height, width = picture.shape[:2]
    onto = Grid((0, 0), (slide.size[0] / width, slide.size[1] / height), (height, width))
    try:
        layer = overlay.paint(onto)
    except HistoviewError:
        layer = overlay.by_patches().paint(onto)
    alpha = layer[..., 3].astype(np.float32) * (OPACITY / 255)
    return cv2.blendLinear(np.ascontiguousarray(layer[..., :3]), picture, alpha, 1 - alpha)


def with_warning(picture: np.ndarray, text: str) -> np.ndarray:
    """The picture with `text` written across its top. It keeps its size, and so its place on the slide."""
    if not text:
        return picture
    image, size = Image.fromarray(picture), max(picture.shape[1] // 56, 9)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    lines = textwrap.fill(text.replace("µ", "u"), max(int(1.8 * image.width / size), 1))  # the font has no µ
    bottom = draw.multiline_textbbox((size / 2, size / 2), lines, font)[3]
    draw.rectangle((0, 0, image.width, bottom + size / 2), "#16181d")
    draw.multiline_text((size / 2, size / 2), lines, "white", font)
    return np.asarray(image)
