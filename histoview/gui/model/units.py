"""Lengths, areas and magnifications as a pathologist reads them."""

import math

MICRONS_PER_PIXEL_AT_1X = 10.0


def figure(value: float) -> str:
    """Three significant figures, never in scientific notation."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}" if value >= 0.001 else "0"


def length_text(length: float, in_microns: bool) -> str:
    if not in_microns:
        return f"{figure(length)} px"
    return f"{figure(length / 1000)} mm" if length >= 999.5 else f"{figure(length)} µm"


def area_text(area: float, in_microns: bool) -> str:
    if not in_microns:
        return f"{figure(area)} px²"
    return f"{figure(area / 1e6)} mm²" if area >= 10_000 else f"{figure(area)} µm²"


def round_length(at_most: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that fits."""
    power = 10.0 ** math.floor(math.log10(at_most))
    return max((step * power for step in (2, 5) if step * power <= at_most), default=power)
