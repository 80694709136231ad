"""The colour of each class, on screen and in exports. None is pink or purple, as H&E is."""

import zlib
from collections.abc import Iterable
from functools import lru_cache

from histoview.outlines.classes import folded, role_of

_UNCLASSIFIED = "#d5d8de"
_USUAL = {"tumor": "#19e68c", "benign": "#56b4ff", "stroma": "#ffd23d", "necrosis": "#ff5c33"}
_OTHERS = ("#ff9f1a", "#00e5ff", "#1f4fe0", "#b8ff3d", "#8c5a1e", "#007a6e", "#c8b88a", "#5f7d00")


def class_colour(kind: str, among: Iterable[str] = ()) -> str:
    """#rrggbb. It follows from the name, unless one of the classes that it is shown `among` has taken that colour."""
    return class_colours([kind, *among])[kind]


def class_colours(kinds: Iterable[str]) -> dict[str, str]:
    """The colour of each of these among the others."""
    names = {kind: _plain(kind) for kind in set(kinds)}
    colours = _colours(frozenset(names.values()) - {""})
    return {kind: colours.get(name, _UNCLASSIFIED) for kind, name in names.items()}


def _plain(kind: str) -> str:
    return folded(kind).removeprefix("predicted ")


@lru_cache(maxsize=256)
def _colours(names: frozenset[str]) -> dict[str, str]:
    """Colours repeat only once all are in use."""
    colours: dict[str, str] = {}
    for name in sorted(names, key=lambda name: (name not in _USUAL, role_of(name) is None, name)):
        first = zlib.crc32(name.encode()) % len(_OTHERS)
        own = _USUAL.get(role_of(name) or name, _OTHERS[first])
        choices = (own, *_OTHERS[first:], *_OTHERS[:first], *reversed(_USUAL.values()))
        colours[name] = next((each for each in choices if each not in colours.values()), own)
    return colours
