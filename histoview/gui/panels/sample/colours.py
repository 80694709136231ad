"""The colours of clusters and slides, alike on the tissue, in the map and in the gallery."""

from functools import cache

from qtpy.QtGui import QColor

from histoview.gui.panels.set_bars import SET_COLOURS

_FIRST = ("#56b4e9", "#f0e442", "#009e73", "#e69f00", "#2f6fe0", "#00f0d0", "#a07a3c", "#a6e22e", "#a48cff", "#b9c2cc")
_GOLDEN_ANGLE = 137.508


def nth_colour(number: int) -> str:
    if number < len(_FIRST):
        return _FIRST[number]
    return QColor.fromHsv(int(number * _GOLDEN_ANGLE) % 360, 150 + 50 * (number % 3), 240).name()


@cache
def group_colour(name: str) -> str:
    """B and C never share a slide, so they share hues: C's are the darker."""
    if name == "A":
        return SET_COLOURS["A"]
    return QColor(nth_colour(int(name[1:]))).darker(155 if name[0] == "C" else 100).name()
