"""A result's map over its slide's thumbnail, and the colour scale of every heatmap."""

import textwrap

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from histoview.slides.slide import Slide
from histoview.workflows.prediction.results import SlideResult

HEAT = ("#1f5fd644", "#12c4e0a0", "#ffe23de0", "#ff6a00ff")
"""From a faint blue to a solid orange: colour-blind eyes tell those apart, and H&E has neither."""
UNSCORED = "#3d3d3d"
OPACITY = 0.6
STEPS = 256


def rgba(*colours: str) -> np.ndarray:
    return np.array([ImageColor.getcolor(colour, "RGBA") for colour in colours], np.uint8)


def colour_scale(colours: tuple[str, ...] = HEAT) -> np.ndarray:
    """RGBA in `STEPS` even steps through `colours`. Pictures, reports and the window all use it."""
    places = np.linspace(0, len(colours) - 1, STEPS)
    channels = [np.interp(places, np.arange(len(colours)), channel) for channel in rgba(*colours).T]
    return np.column_stack(channels).round().astype(np.uint8)


def heatmap_picture(slide: Slide, result: SlideResult, longest: int = 1024) -> np.ndarray:
    """RGB. The colours are those that the window starts with."""
    picture = slide.thumbnail(longest)
    values = result.maps["probability"] if "probability" in result.maps else result.maps["evidence"]
    top = result.hottest if "probability" in result.maps else max(float(np.nanmax(values)), 1e-30)
    levels = np.rint(np.nan_to_num(values / top).clip(0, 1) * (STEPS - 1)).astype(np.intp)
    grid = result.grid
    paint = np.zeros((grid.shape[0] * grid.shape[1], 4), np.uint8)
    paint[result.cells] = colour_scale()[levels]
    paint[result.cells[np.isnan(values)]] = rgba(UNSCORED)

    height, width = picture.shape[:2]
    step = np.divide(slide.size, (width, height)) / grid.step  # cells a pixel
    start = step / 2 - np.divide(grid.origin, grid.step) - 0.5
    to_cell = np.array([[step[0], 0, start[0]], [0, step[1], start[1]]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    layer = cv2.warpAffine(paint.reshape(*grid.shape, 4), to_cell, (width, height), flags=flags)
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
