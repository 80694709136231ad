"""A perceptual hash of a slide, by which the leak guards know a recompressed or converted copy."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from histoview.slides.identity import remembered
from histoview.slides.slide import Slide

PATTERN = r"^[0-9a-f]{64}$"
MOST_DIFFERING_BITS = 44
"""Of 256. Unrelated slides differ in about 128."""

# Hashes are stored in studies and models: these numbers must not change.
_THUMBNAIL, _SIDE = 768, 256
_DIMMEST_GLASS, _BELOW_GLASS = 235, 10
_BLUR, _NOISE, _MOST_CONTRAST = 0.8, 0.5, 8
_LEAST_DETAILED_PIXELS = 64

_MOST_IN_FIRST_WORD = 24
_ROWS_AT_ONCE = 64


def perceptual_hash(path: Path, opened: Slide | None = None) -> str | None:
    """256 bits in hexadecimal, or None for a slide with too little texture to be told from others."""
    return remembered(_texture_hash, path, opened) or None


def _texture_hash(slide: Slide) -> str:
    """A SimHash of the fine detail inside the tissue. Its silhouette is left out, since serial sections share that."""
    grey: np.ndarray = cv2.cvtColor(slide.thumbnail(_THUMBNAIL), cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    around = cv2.blur(grey, (5, 5))
    glass = max(float(around.max()), _DIMMEST_GLASS)
    inside = cv2.erode(np.clip((glass - _BELOW_GLASS - around) / _BELOW_GLASS, 0, 1), np.ones((9, 9), np.uint8))
    detail = cv2.GaussianBlur(grey, (0, 0), _BLUR) - around
    detail = np.clip(detail - np.clip(detail, -_NOISE, _NOISE), -_MOST_CONTRAST, _MOST_CONTRAST) * inside
    if np.count_nonzero(np.abs(detail) > _NOISE) < _LEAST_DETAILED_PIXELS:
        return ""
    projected = _signs(b"rows", 16) @ (detail * _signs(b"pixels", _SIDE)) @ _signs(b"columns", 16).T
    return np.packbits(projected > 0).tobytes().hex()


@cache
def _signs(seed: bytes, rows: int) -> np.ndarray:
    """Random signs that, unlike NumPy's, are the same in every version."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(seed).digest(rows * _SIDE // 8), np.uint8))
    return bits.reshape(rows, _SIDE).astype(np.float32) * 2 - 1


def near_duplicates(hashes: Sequence[str], among: Sequence[str] | None = None) -> Iterator[tuple[str, str]]:
    """Each pair of one of `hashes` and one of `among` that are of one image. Without `among`, pairs of `hashes`."""
    others = hashes if among is None else among
    ours, theirs = (np.frombuffer(bytes.fromhex("".join(each)), np.uint64).reshape(-1, 4) for each in (hashes, others))
    first_words = theirs[:, 0].copy()
    for start in range(0, len(ours), _ROWS_AT_ONCE):
        skipped = start if among is None else 0
        rough = np.bitwise_count(ours[start : start + _ROWS_AT_ONCE, :1] ^ first_words[skipped:])
        rows, columns = np.divmod(np.flatnonzero(rough <= _MOST_IN_FIRST_WORD), rough.shape[1] or 1)
        rows, columns = rows + start, columns + skipped
        near = np.bitwise_count(ours[rows] ^ theirs[columns]).sum(axis=1) <= MOST_DIFFERING_BITS
        for row, column in zip(rows[near], columns[near], strict=True):
            if among is not None or row < column:
                yield hashes[row], others[column]
