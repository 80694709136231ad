"""Drawing a made-up lymph node in H&E, at 1 micron per pixel, as amounts of the two stains."""

from dataclasses import dataclass

import cv2
import numpy as np

# Optical density in red, green and blue of one unit of haematoxylin and of eosin.
_STAINS = np.array([[0.86, 1.22, 0.56], [0.17, 0.84, 0.4]], np.float32)
_GLASS = 244
_SUBPIXEL = 4


@dataclass(frozen=True)
class Layout:
    """What lies where. `lymphoid` runs from 0 in plain stroma to 1; the rest are masks."""

    tissue: np.ndarray
    fat: np.ndarray
    lymphoid: np.ndarray
    tumor: np.ndarray


def noise(rng: np.random.Generator, side: int, scale: float) -> np.ndarray:
    """A smooth random field of about unit variance, with features `scale` pixels across."""
    coarse = rng.standard_normal((int(side / scale) + 3,) * 2, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC) * np.float32(1.15)


def paint(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """The RGB picture. Each slide gets its own stain strength and hue."""
    side = len(layout.tissue)
    grain = noise(rng, side, 2)
    stains = _benign(layout, grain, rng)
    if layout.tumor.any():
        tumor = _carcinoma(layout.tumor, grain, rng)
        # Tumour takes the average colour of cellular benign tissue, so only its cells give it away.
        cellular = layout.tissue & ~layout.fat & (layout.lymphoid > rng.uniform(0.05, 0.4))
        tumor *= _mean(stains, cellular) / _mean(tumor, layout.tumor)
        stains = _blend(stains, tumor, layout.tumor)
    stains = _blend(np.zeros_like(stains), stains, layout.tissue)
    stains = cv2.GaussianBlur(stains, (5, 5), 0.68)
    vectors = _STAINS * rng.uniform(0.9, 1.1, (2, 3)) * rng.uniform(0.8, 1.2, (2, 1))
    return cv2.convertScaleAbs(cv2.exp(cv2.transform(stains, -vectors.T)), alpha=_GLASS)


def _mean(stains: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(stains, where.view(np.uint8))[:2], np.float32)


def _blend(under: np.ndarray, over: np.ndarray, where: np.ndarray) -> np.ndarray:
    return cv2.copyTo(over, where.view(np.uint8), under)


def _benign(layout: Layout, grain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fibrous stroma, infiltrated more or less densely by lymphocytes, with vessels and fat."""
    side, lymphoid = len(grain), layout.lymphoid
    flow = cv2.GaussianBlur(noise(rng, side // 4, 70), (0, 0), 4)
    flow = cv2.resize(flow, (side, side), interpolation=cv2.INTER_CUBIC)
    fibres = _fibres(flow, rng)
    eosin = (0.5 + 0.2 * fibres * (1 - 0.7 * lymphoid) + 0.05 * grain - 0.12 * lymphoid).clip(0.02)
    nuclei = np.zeros((side, side), np.uint8)

    spindles = _scatter(layout.tissue * (1 - lymphoid), 15, rng, keep=0.45)
    slope_y, slope_x = (slope[spindles[:, 1].astype(int), spindles[:, 0].astype(int)] for slope in np.gradient(flow))
    _ellipses(nuclei, spindles, (5, 0.8), 125, rng, angles=np.degrees(np.arctan2(slope_y, slope_x)) + 90)
    _ellipses(nuclei, _scatter(layout.tissue * lymphoid, 20, rng, keep=0.5), (3.8, 2.8), 95, rng)
    _ellipses(nuclei, _scatter(layout.tissue * (lymphoid * 0.9 + 0.015), 5.6, rng), (1.9, 1.7), 170, rng)
    haematoxylin = nuclei * (np.float32(1 / 170) + grain / 1500) + 0.04 + 0.12 * lymphoid
    stains = cv2.merge([haematoxylin, eosin])

    for x, y in _scatter(layout.tissue, 170, rng, keep=0.6).astype(int).tolist():
        _vessel(stains, x, y, rng)
    return _blend(stains, np.full_like(stains, 0.01), _fat_cells(layout, rng))


def _fat_cells(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """The empty, rounded insides of fat cells. Stroma shows between them."""
    side = len(layout.fat)
    centres = _scatter(np.ones((side, side), bool), 38, rng)
    cells = _cells(centres, side)
    is_fat = np.zeros(cells.max() + 1, bool)
    is_fat[cells[::4, ::4][layout.fat[::4, ::4]]] = True
    inland = cv2.erode(layout.tissue.view(np.uint8), np.ones((5, 5), np.uint8))
    insides = inland & is_fat[cells] & ~_walls(cells)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (19, 19))
    return cv2.morphologyEx(insides, cv2.MORPH_OPEN, disc).view(bool)


def _fibres(flow: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Wavy collagen: streaks that follow the contours of `flow`."""
    side = len(flow)
    streaks = rng.standard_normal((256, 256), np.float32)
    across = flow * 55 + noise(rng, side, 14) * 0.55
    along = noise(rng, side, 260) * 5 + np.arange(side, dtype=np.float32) / 45
    return cv2.remap(streaks, across, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) * np.float32(1.3)


def _vessel(stains: np.ndarray, x: int, y: int, rng: np.random.Generator) -> None:
    long, short, angle = int(rng.integers(8, 22)), int(rng.integers(4, 8)), rng.uniform(0, 180)
    cv2.ellipse(stains, (x, y), (long + 3, short + 3), angle, 0, 360, (0.16, 0.7), -1)
    cv2.ellipse(stains, (x, y), (long, short), angle, 0, 360, (0.01, 0.05), -1)
    for dx, dy in rng.integers(-short + 1, short, (short // 2, 2)).tolist():
        cv2.circle(stains, (x + dx, y + dy), 2, (0, 1.3), -1)


def _carcinoma(where: np.ndarray, grain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sheets of large cells whose nuclei vary in size and shade, with dark rims and nucleoli."""
    side = len(grain)
    centres = _scatter(where, 14.5, rng)
    nuclei = np.zeros((side, side), np.uint8)
    _ellipses(nuclei, centres, (5.7, 4.2), 80, rng, spread=0.22)
    rims = cv2.morphologyEx(nuclei, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    nucleoli = np.zeros_like(nuclei)
    _ellipses(nucleoli, centres + rng.normal(0, 1, centres.shape), (0.8, 0.7), 150, rng)
    chromatin = nuclei * (np.float32(1 / 170) + grain / 800) + cv2.add(rims - rims // 4, nucleoli) * np.float32(1 / 200)
    cytoplasm = (0.5 + 0.05 * grain + 0.06 * noise(rng, side, 12)) * (
        1 - np.float32(0.35) * _walls(_cells(centres, side))
    )
    return cv2.merge([chromatin + 0.17 + 0.04 * noise(rng, side, 50), cytoplasm - nuclei * np.float32(1 / 700)]).clip(0)


def _scatter(density: np.ndarray, spacing: float, rng: np.random.Generator, keep: float = 1.0) -> np.ndarray:
    """(x, y) points on a shaken honeycomb, each kept with the chance that `density` gives there."""
    side = len(density)
    x, y = np.meshgrid(np.arange(0.0, side, spacing), np.arange(0, side, spacing * 0.87))
    x[::2] += spacing / 2
    points = np.column_stack([x.ravel(), y.ravel()])
    points = (points + rng.normal(0, spacing * 0.2, points.shape)).clip(0, side - 1)
    columns, rows = points.astype(int).T
    return points[rng.random(len(points)) < density[rows, columns] * keep]


def _ellipses(
    canvas: np.ndarray,
    centres: np.ndarray,
    radii: tuple[float, float],
    shade: float,
    rng: np.random.Generator,
    spread: float = 0.14,
    angles: np.ndarray | None = None,
) -> None:
    count, scale = len(centres), 1 << _SUBPIXEL
    turn = np.exp(1j * np.radians(rng.uniform(0, 180, count) if angles is None else angles))[:, None]
    size = rng.lognormal(0, spread, (count, 1)) * rng.lognormal(0, spread / 3, (count, 10))
    around = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    ring = (radii[0] * np.cos(around) + 1j * radii[1] * np.sin(around)) * size * turn
    corners = ((np.stack([ring.real, ring.imag], axis=2) + centres[:, None]) * scale).astype(np.int32)
    for polygon, value in zip(corners, (shade * rng.uniform(0.7, 1.2, count)).tolist(), strict=True):
        cv2.fillConvexPoly(canvas, polygon, value, cv2.LINE_8, _SUBPIXEL)


def _cells(centres: np.ndarray, side: int) -> np.ndarray:
    """For each pixel, a number that stands for the nearest centre."""
    seeds = np.ones((side, side), np.uint8)
    seeds[centres[:, 1].astype(int), centres[:, 0].astype(int)] = 0
    return cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]


def _walls(cells: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(cells.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 2), np.uint8)) > 0
