"""Keeping results in their folder, for the window and for later runs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from histoview.files import write_text
from histoview.study.cache import read_arrays, write_arrays
from histoview.study.patching.patches import grid_from
from histoview.study.prediction.results import SlideResult, Summary

KEPT = ".histoview"
_MAP = "map "


def is_results(folder: Path) -> bool:
    return (folder / KEPT).is_dir()


def read_summary(folder: Path, name: str) -> Summary | None:
    try:
        return Summary.model_validate_json((folder / KEPT / f"{name}.json").read_bytes())
    except (OSError, ValueError):
        return None


def read_summaries(folder: Path) -> dict[str, Summary]:
    found = (read_summary(folder, path.stem) for path in sorted((folder / KEPT).glob("*.json")))
    return {summary.name: summary for summary in found if summary}


def read_result(folder: Path, name: str) -> SlideResult | None:
    summary = read_summary(folder, name)
    arrays: Mapping[str, np.ndarray] | None = read_arrays(folder / KEPT / f"{name}.npz")
    if not (summary and summary.has_result and arrays):
        return None
    maps = {key.removeprefix(_MAP): values for key, values in arrays.items() if key.startswith(_MAP)}
    return SlideResult(
        **dict(summary), grid=grid_from(arrays), cells=arrays["cells"], maps=maps, places=arrays.get("places")
    )


def forget_result(folder: Path, name: str) -> None:
    for suffix in (".json", ".npz"):
        (folder / KEPT / f"{name}{suffix}").unlink(missing_ok=True)


def keep_result(folder: Path, result: Summary) -> None:
    """The summary is written last: a slide is finished once it is there."""
    if isinstance(result, SlideResult):
        maps = {_MAP + name: values for name, values in result.maps.items()}
        maps |= {} if result.places is None else {"places": result.places}
        write_arrays(folder / KEPT / f"{result.name}.npz", {"cells": result.cells, **vars(result.grid), **maps})
        result = result.summary()
    write_text(folder / KEPT / f"{result.name}.json", result.model_dump_json())
