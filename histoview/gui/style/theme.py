"""The colours of the window, and of things drawn on tissue."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Theme:
    """A plot takes `panel` as its background, `muted` for axes and `border` for its grid."""

    name: str
    window: str
    panel: str
    field: str
    hover: str
    border: str
    text: str
    muted: str
    accent: str
    selection: str
    warning: str
    canvas: str


DARK = Theme(
    name="dark",
    window="#1c1e24",
    panel="#23262d",
    field="#2e323b",
    hover="#383d48",
    border="#3a3f4a",
    text="#e8eaee",
    muted="#9ea5b2",
    accent="#7c6cf2",
    selection="#3d3872",
    warning="#ffb454",
    canvas="#121317",
)
LIGHT = Theme(
    name="light",
    window="#eff0f4",
    panel="#fafafc",
    field="#ffffff",
    hover="#e2e4eb",
    border="#d0d3dc",
    text="#1d2027",
    muted="#5f6673",
    accent="#5b48d9",
    selection="#dfdbfb",
    warning="#a84b00",
    canvas="#d9dbe1",
)

SERIES = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#00f0d0", "#8c6d31", "#a6e22e", "#dddddd")
"""For categories on tissue and in plots: Okabe and Ito's colour-blind set, less its pink, and four more."""
SELECTED = "#ffe600"
