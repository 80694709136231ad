"""The JSON in which CAMELYON16's outlines are often passed on: `positive` and `negative` lists."""

import re
from collections.abc import Iterator

from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.source import OutlineFormat, Source

_START = re.compile(rb'[\x80-\xff]{0,3}\s*\{[^\[]*"(positive|negative)"\s*:\s*\[\s*[\]{]')


def _recognises(head: bytes) -> bool:
    return bool(_START.match(head)) and (b'"vertices"' in head or b"{" not in head.partition(b"{")[2])


def _read(source: Source) -> Iterator[Outline]:
    lists = source.json()
    for kind in ("positive", "negative"):
        entries = (lists.get(kind) or []) if isinstance(lists, dict) else None
        for entry in entries if isinstance(entries, list) else [None]:
            if not isinstance(entry, dict) or not isinstance(entry.get("vertices"), list):
                raise OutlineError(f"an entry under '{kind}' has no list of vertices.")
            name = str(entry.get("name") or "").encode(errors="replace").decode()
            yield Outline(source.area(entry["vertices"]), kind, name)


FORMAT = OutlineFormat("CAMELYON JSON", (".json",), _recognises, _read)
