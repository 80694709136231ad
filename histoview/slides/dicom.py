"""Telling which DICOM files make up one slide, from the first bytes of each."""

import re
from collections.abc import Iterable
from pathlib import Path

_HEADER_BYTES = 1 << 16
_WHOLE_SLIDE_CLASS = b"1.2.840.10008.5.1.4.1.1.77.1.6"
# Series Instance UID (0020,000E) in explicit little-endian encoding, the only one that slides use.
_SERIES = re.compile(rb"\x20\x00\x0e\x00UI(.)\x00", re.DOTALL)
# Sequences may name other series. Only the file's own is followed by Study ID or Series Number.
_AFTER_SERIES = (b"\x20\x00\x10\x00", b"\x20\x00\x11\x00")


def series_of(path: Path) -> bytes | None:
    """The series of a whole-slide DICOM file; None for any other file."""
    try:
        with path.open("rb") as file:
            if file.read(132)[128:] != b"DICM":
                return None
            header = file.read(_HEADER_BYTES)
    except OSError:
        return None
    if _WHOLE_SLIDE_CLASS not in header:
        return None
    spans = [(match.end(), match.end() + match[1][0]) for match in _SERIES.finditer(header)]
    own = [(start, end) for start, end in spans if header.startswith(_AFTER_SERIES, end)] or spans
    return header[slice(*own[-1])].rstrip(b"\0 ") if own else None


def may_be_dicom(path: Path) -> bool:
    """DICOM files end in .dcm, have no extension, or are named by a dotted number."""
    suffix = path.suffix.lower()
    return not path.name.startswith(".") and (suffix in (".dcm", ".dicom", "") or suffix[1:].isdigit())


def group_series(files: Iterable[Path]) -> list[list[Path]]:
    """The whole-slide DICOM files among `files`, one sorted list for each series."""
    groups: dict[bytes, list[Path]] = {}
    for path in sorted(filter(may_be_dicom, files)):
        if series := series_of(path):
            groups.setdefault(series, []).append(path)
    return list(groups.values())
