"""A checksum in a safetensors file's header, which covers the whole file."""

import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from histoview.files import crc32, replacing, until_changed

BLANK = "crc32:00000000"
"""What the header holds in the checksum's place, before any other text of that form."""
_CHECKSUM = re.compile(rb"crc32:[0-9a-f]{8}")
_LENGTH_BYTES, _LONGEST_HEADER = 8, 100_000_000


def write_with_checksum(path: Path, content: bytes) -> None:
    place = content.index(BLANK.encode())
    with path.open("wb") as file:
        file.write(content)
        file.seek(place)
        file.write(_written(zlib.crc32(content)))


@until_changed
def is_intact(path: Path) -> bool:
    """False also if the file has no checksum."""
    with path.open("rb") as file:
        length = file.read(_LENGTH_BYTES)
        header = length + file.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER))
        found = _CHECKSUM.search(header)
        return bool(found and found[0] == _written(crc32(file, header.replace(found[0], BLANK.encode(), 1))))


def _written(checksum: int) -> bytes:
    return b"crc32:%08x" % checksum


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Whole or not at all, with `header` as JSON under the metadata key `histoview`."""
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    text = json.dumps({"checksum": BLANK, **header}, separators=(",", ":"))
    with replacing(path) as scratch:
        write_with_checksum(scratch, safetensors.numpy.save(contiguous, {"histoview": text}))
