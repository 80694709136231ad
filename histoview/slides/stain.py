"""Telling stained tissue from glass, ink and padding in an overview of a slide.

Masks here are uint8, 0 or 255, which OpenCV combines fastest.
"""

import cv2
import numpy as np

_GAP_MICRONS = 80  # about a fat cell
_HOLE_MICRONS = 250
_STROKE_MICRONS = 2000  # a broad marker pen
_BAND_ROWS = 128


def tissue_mask(pixels: np.ndarray, mpp: float, sensitivity: float) -> np.ndarray:
    """Which pixels of an RGB overview are tissue."""
    glass = glass_colour(pixels)
    least_colour = 5 * 4 ** (1 - 2 * sensitivity) if sensitivity < 0.5 else 8 - 6 * sensitivity
    stained, ink, grey = (np.empty(pixels.shape[:2], np.uint8) for _ in range(3))
    for top in range(0, len(pixels), _BAND_ROWS):  # bands stay in the processor's cache
        band = slice(top, top + _BAND_ROWS)
        stained[band], ink[band] = _classify(pixels[band], glass, least_colour)
        grey[band] = cv2.cvtColor(pixels[band], cv2.COLOR_RGB2GRAY)
    ink = _strokes(ink, grey)
    if ink.any():
        stained &= ~ink
        stained |= _tissue_under(ink, stained, grey, mpp)
    return _fill_gaps(stained, mpp) > 0


def glass_colour(pixels: np.ndarray) -> np.ndarray:
    """The commonest bright, even, nearly neutral colour; white if the picture shows no glass."""
    stride = max(1, round((pixels.size / 3 / 20_000) ** 0.5))
    sample = pixels[::stride, :-1:stride].reshape(-1, 3).astype(np.int16)
    beside = pixels[::stride, 1::stride].reshape(-1, 3)
    red, green, blue = sample.T
    pinkness = (red + blue) / 2 - green
    clear = (
        (sample.min(axis=1) > 150) & (np.ptp(sample, axis=1) < 36) & (np.abs(sample - beside).max(axis=1) < 4)
    )
    not_padding = sample.min(axis=1) < 254
    for candidates in (clear & not_padding & (pinkness <= 5), clear & (pinkness <= 12)):
        if candidates.sum() > 0.05 * len(sample):
            colours = sample[candidates]
            commonest = np.bincount(colours[:, 1] // 4).argmax()
            return np.median(colours[colours[:, 1] // 4 == commonest], axis=0)
    return np.full(3, 255.0)


def _classify(pixels: np.ndarray, glass: np.ndarray, least_colour: float) -> tuple[np.ndarray, np.ndarray]:
    """(stained, ink-coloured). Stain absorbs some colours more than others; dust and shadows absorb all alike."""
    red, green, blue = (
        cv2.convertScaleAbs(channel, alpha=255 / white)
        for channel, white in zip(cv2.split(pixels), glass, strict=True)
    )
    lightest, darkest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    colour = lightest - darkest
    stained = colour > cv2.convertScaleAbs(~lightest, alpha=0.1, beta=least_colour)
    green_over_red, red_over_green = cv2.subtract(green, red), cv2.subtract(red, green)
    green_ink = (green_over_red > 12) & (cv2.subtract(blue, green) < 12) | (green_over_red > 30)
    blue_ink = (cv2.subtract(blue, red) > 70) & (red_over_green < 8)
    red_ink = (red_over_green > 80) & (cv2.subtract(blue, green) < 20)
    black_ink = (lightest < 80) & (colour < 25)
    return stained * np.uint8(255), (green_ink | blue_ink | red_ink | black_ink) * np.uint8(255)


def _square(side: float) -> np.ndarray:
    return np.ones((max(int(side), 1) // 2 * 2 + 1,) * 2, np.uint8)


def _close(mask: np.ndarray, side: float) -> np.ndarray:
    """Bridge gaps narrower than `side`, but not the gap between tissue and the picture's edge."""
    kernel = _square(side)
    edge = len(kernel)
    padded = cv2.copyMakeBorder(mask, edge, edge, edge, edge, cv2.BORDER_CONSTANT, value=0)
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, kernel)[edge:-edge, edge:-edge]


def _strokes(ink: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Ink-coloured areas with their pale rims, less single dark cells and black padding."""
    black = cv2.copyMakeBorder(cv2.inRange(grey, 0, 8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=255)
    cv2.floodFill(black, None, (0, 0), 1)
    ink[black[1:-1, 1:-1] == 1] = 0
    return cv2.dilate(cv2.erode(ink, _square(3)), _square(7))


def _tissue_under(ink: np.ndarray, stained: np.ndarray, grey: np.ndarray, mpp: float) -> np.ndarray:
    """Ink on glass is smooth. Keep ink that shows texture, or that hides all and has tissue on both sides."""
    core = cv2.erode(ink, _square(9))
    detail = cv2.absdiff(grey, cv2.medianBlur(grey, 3)) & core
    contrast = cv2.divide(
        cv2.blur(cv2.multiply(detail, 8), (7, 7)), cv2.add(cv2.blur(grey, (7, 7)), 30), scale=125
    )
    textured = cv2.dilate(cv2.erode(cv2.inRange(contrast, 15, 255), _square(5)) & core, _square(9))
    bare = cv2.erode(cv2.inRange(contrast, 0, 4) & cv2.inRange(grey, 60, 255), _square(5)) & core
    shrink = max(1, round(32 / mpp))
    coarse = _close(
        cv2.medianBlur(_close(stained, _GAP_MICRONS / mpp), 5)[::shrink, ::shrink],
        _STROKE_MICRONS / mpp / shrink,
    )
    between = cv2.resize(coarse, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_NEAREST)
    return ink & (textured | between[: ink.shape[0], : ink.shape[1]] & ~cv2.dilate(bare, _square(13)))


def _fill_gaps(stained: np.ndarray, mpp: float) -> np.ndarray:
    """Join the thin walls of fat and lung into an area, fill small holes, and drop specks."""
    mask = np.ascontiguousarray(_close(stained, _GAP_MICRONS / mpp - 1))
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if contours:
        largest = (_HOLE_MICRONS / mpp) ** 2
        for contour, (*_, parent) in zip(contours, hierarchy[0], strict=True):
            if parent >= 0 and cv2.contourArea(contour) < largest:
                cv2.fillPoly(mask, [contour], 255)
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, _square(3))
