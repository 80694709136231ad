"""Decoded tiles, kept up to a number of bytes."""

import threading
from collections import OrderedDict
from typing import NamedTuple

import numpy as np


class Tile(NamedTuple):
    level: int
    column: int
    row: int


class TileCache:
    """Drops the tile that was used longest ago. Safe to share between threads."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.bytes = 0
        self._tiles: OrderedDict[Tile, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, tile: Tile) -> np.ndarray | None:
        with self._lock:
            pixels = self._tiles.get(tile)
            if pixels is not None:
                self._tiles.move_to_end(tile)
            return pixels

    def put(self, tile: Tile, pixels: np.ndarray) -> None:
        with self._lock:
            if tile in self._tiles:
                return
            self._tiles[tile] = pixels
            self.bytes += pixels.nbytes
            while self.bytes > self.limit_bytes:
                self.bytes -= self._tiles.popitem(last=False)[1].nbytes

    def clear(self) -> None:
        with self._lock:
            self._tiles.clear()
            self.bytes = 0
