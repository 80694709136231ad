"""Filling a pyramid's cache in the background, always with what the viewer wants now."""

import threading
from collections import deque
from collections.abc import Callable, Iterable

from histoview.slides.pyramid import READERS, Pyramid
from histoview.slides.tile_cache import Tile


class TileLoader:
    """Calls `drained`, on a reader's thread, each time everything wanted has been read."""

    def __init__(self, pyramid: Pyramid, drained: Callable[[], None], failed: Callable[[Exception], None]) -> None:
        self._pyramid, self._drained, self._failed = pyramid, drained, failed
        self._wanted: deque[Tile] = deque()
        self._reading: set[Tile] = set()
        self._readers = 0
        self._lock = threading.Lock()

    def want(self, tiles: Iterable[Tile], readers: int = READERS) -> None:
        """Read `tiles` in this order, and forget what was wanted before."""
        with self._lock:
            self._wanted = deque(tile for tile in tiles if tile not in self._reading)
            for _ in range(min(readers - self._readers, len(self._wanted))):
                self._readers += 1
                self._pyramid.pool.submit(self._read)

    def _read(self) -> None:
        tile = None
        while True:
            with self._lock:
                self._reading.discard(tile)
                if not self._wanted:
                    self._readers -= 1
                    last = self._readers == 0
                    break
                tile = self._wanted.popleft()
                self._reading.add(tile)
            try:
                self._pyramid.tile(tile)
            except Exception as error:
                self.want([])
                self._failed(error)
        if last:
            self._drained()
