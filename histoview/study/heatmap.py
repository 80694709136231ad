"""A result's map over its slide's thumbnail."""

import cv2
import numpy as np

from histoview.slides.slide import Slide
from histoview.study.results import SlideResult

_UNSCORED = (90, 90, 90)
_OPACITY = 0.75


def heatmap_picture(slide: Slide, result: SlideResult, longest: int = 1024) -> np.ndarray:
    """RGB. Higher values are yellower and more opaque; unscored patches are grey."""
    picture = slide.thumbnail(longest)
    values = result.maps["probability"] if "probability" in result.maps else result.maps["evidence"]
    if "probability" not in result.maps:
        values = values / max(float(np.nanmax(values)), 1e-30)
    levels = np.rint(np.nan_to_num(values) * 255).astype(np.uint8)
    grid = result.grid
    paint = np.zeros((grid.shape[0] * grid.shape[1], 4), np.uint8)
    paint[result.cells, :3] = cv2.applyColorMap(levels[:, None], cv2.COLORMAP_VIRIDIS)[:, 0, ::-1]
    paint[result.cells, 3] = np.sqrt(levels / 255) * _OPACITY * 255
    paint[result.cells[np.isnan(values)]] = (*_UNSCORED, 230)

    height, width = picture.shape[:2]
    step = np.divide(slide.size, (width, height)) / grid.step  # cells a pixel
    start = step / 2 - np.divide(grid.origin, grid.step) - 0.5
    to_cell = np.array([[step[0], 0, start[0]], [0, step[1], start[1]]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    layer = cv2.warpAffine(paint.reshape(*grid.shape, 4), to_cell, (width, height), flags=flags)
    alpha = layer[..., 3].astype(np.float32) / 255
    return cv2.blendLinear(np.ascontiguousarray(layer[..., :3]), picture, alpha, 1 - alpha)
