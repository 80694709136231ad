"""Results of the first release, which recorded neither their slide's image nor which files they had written.

Both are told from the files themselves, since copying a folder changes its times.
"""

import csv
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np

from histoview.files import as_text_cell
from histoview.slides.grid import Grid
from histoview.slides.slide import open_slide
from histoview.workflows.interface.results import SlideResult

_LEAST_CORRELATION = 0.3
_PARTS = (12, 12)
_FAULTS = (OSError, ValueError, KeyError, TypeError, IndexError, RuntimeError, csv.Error)


def is_picture_of(picture: Path, result: SlideResult, path: Path) -> bool | None:
    """Whether the heatmap was painted over this slide. None if the grid fits, and there is no heatmap to tell by."""
    with open_slide(path) as slide:
        if result.places is None and Grid.covering(slide.bounds, result.grid.step) != result.grid:
            return False
        if not is_unchanged(picture, result):
            return None
        painted, plain = imagecodecs.png_decode(picture.read_bytes()), slide.thumbnail(1024)
    return painted.shape == plain.shape and _least_correlation(painted, plain) >= _LEAST_CORRELATION


def is_unchanged(path: Path, result: SlideResult) -> bool:
    """Whether one of a slide's files is as `predict` wrote it."""
    checks: dict[str, Callable[[bytes, SlideResult], bool]] = {".csv": _patches, ".geojson": _findings, ".png": _png}
    with suppress(*_FAULTS):
        return checks[path.suffix](path.read_bytes(), result)
    return False


def model_of_table(path: Path, kept: Path) -> str | None:
    """The digest of the model whose `slides.csv` this is, if it says just what the summaries in `kept` say."""
    with suppress(*_FAULTS):
        summaries = (json.loads(file.read_bytes()) for file in kept.glob("*.json"))
        by_name = {as_text_cell(summary["name"]): summary for summary in summaries}
        with path.open(newline="", encoding="utf-8") as file:
            rows = [(row, by_name[row["slide"]]) for row in csv.DictReader(file)]
        (model,) = {summary["model"] for _, summary in rows}
        columns = set().union(*(_cells(summary) for _, summary in rows))
        for row, summary in rows:
            unplugged = row["status"] == "missing" and row.keys() == columns
            if not unplugged and row != dict.fromkeys(columns, "") | _cells(summary):
                return None
        return model
    return None


def _cells(summary: Mapping[str, Any]) -> dict[str, str]:
    scored = summary["status"] in ("ok", "incomplete")
    numbers = {"probability": summary["probability"], **summary["measures"]}
    numbers |= {name: summary[name] if scored else None for name in ("unscored", "unfamiliar")}
    texts = {"slide": summary["name"], **{name: summary[name] or "" for name in ("status", "label", "message")}}
    return {k: str(as_text_cell(text)) for k, text in texts.items()} | {k: _written(n) for k, n in numbers.items()}


def _written(number: float | None) -> str:
    if number is None or number != number:
        return ""
    return str(int(number) if number == int(number) else float(f"{number:.7g}"))


def _patches(content: bytes, result: SlideResult) -> bool:
    columns = [name for name in ("probability", "attention", "evidence") if name in result.maps]
    values = np.column_stack([result.squares(slice(None)), *(result.maps[name] for name in columns)]).tolist()
    rows = [["x", "y", "size", *columns], *(map(_written, row) for row in values)]
    return content.decode().splitlines() == list(map(",".join, rows))


def _findings(content: bytes, result: SlideResult) -> bool:
    """No other program lays the file out so, and an edit shows in the classes, the names or the fields."""
    features = json.loads(content)["features"]
    lines = ",\n".join(json.dumps(feature, separators=(",", ":")) for feature in features)
    if content.decode().replace("\r\n", "\n") != f'{{"type":"FeatureCollection","features":[\n{lines}\n]}}\n':
        return False
    return all(
        its.keys() == {"objectType", "name", "classification", "measurements"}
        and its["name"] in (f"Finding {rank}", f"Patch {rank}")
        and its["classification"]["name"].startswith(("Predicted tumor", "Evidence for "))
        for rank, its in enumerate((feature["properties"] for feature in features), 1)
    )


def _png(content: bytes, result: SlideResult) -> bool:
    return imagecodecs.png_encode(imagecodecs.png_decode(content), level=1) == content


def _least_correlation(painted: np.ndarray, plain: np.ndarray) -> float:
    """Of fine detail, in the part of the tissue where it is lowest."""
    # The heat changes only at the edges of patches, and this filter is blind to level and upright lines.
    one, other = (cv2.Sobel(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 1, 1) for each in (painted, plain))
    both, first, second = (
        cv2.resize(product, _PARTS, interpolation=cv2.INTER_AREA) for product in (one * other, one**2, other**2)
    )
    return float(np.min((both / np.sqrt(first * second + 1e-9))[second >= second.mean() / 2]))
