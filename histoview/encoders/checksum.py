"""A checksum in a safetensors file's header, which covers the whole file."""

import re
import zlib
from pathlib import Path

from histoview.files import crc32, until_changed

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
