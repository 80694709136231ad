"""What the one-page report on a slide says and shows."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from textwrap import shorten

import cv2
import numpy as np
import shapely

from histoview.errors import HistoviewError, SlideError
from histoview.files import without_folders
from histoview.metrics.table import Cell, Table
from histoview.outlines.sizes import pieces, size_mm
from histoview.plurals import counted
from histoview.reports.page import WIDTH, Block, Gallery, Section, Text, Tiles, picture, render_page
from histoview.reports.pictures import ACROSS, TissueMap, class_legend, close_up, colours_of, draw_outline
from histoview.slides.slide import open_slide
from histoview.study.confirmed import Matcher, conclusion_of, confirmed_tumor, size_class, size_text
from histoview.study.reviews import Review
from histoview.workflows.interface.model_kind import SlideDetails
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.interface.results import SlideResult, Summary
from histoview.workflows.prediction.tumor_percentage import may_be_shown, tumor_percentage

_MAP_HEIGHT, _LEAST_MAP_HEIGHT, _HEIGHT_OF_A_WARNING = 345, 220, 42
ROWS, _LONGEST_NOTE = 5, 160


def slide_page(summary: Summary, result: SlideResult | None, review: Review, outlined: shapely.Geometry) -> str:
    """HTML that fits one sheet of paper. `outlined` is the tumour in the slide's outlines."""
    lesions = pieces(shapely.union(confirmed_tumor(review.decisions), outlined))
    sizes = sorted((size_mm(each, summary.mpp) for each in lesions), reverse=True) if summary.mpp else []
    percentage = _percentage(result, review)
    blocks, kind = _reviewed(review, sizes, percentage), kind_named(summary.kind)
    figures = kind.figures(summary, result)
    blocks.append(Text(_model_line(summary, figures)) if review.is_signed_off else Tiles(figures | percentage))
    blocks += [Text(each, "warning") for each in summary.warnings]
    if result:
        height = max(_MAP_HEIGHT - _HEIGHT_OF_A_WARNING * (len(blocks) - 1), _LEAST_MAP_HEIGHT)
        details = kind.details(result, review)
        blocks += [*_pictures(result, details, lesions, height), details.table]
    subtitle = f"Model {summary.model} · histoview {version('histoview')} · {date.today().isoformat()}"
    return render_page(summary.name, subtitle, [Section("", blocks)])


def _percentage(result: SlideResult | None, review: Review) -> dict[str, Cell]:
    """Nothing for a result with no map of tumour, or whose slide cannot be read."""
    with suppress(HistoviewError):
        if result and result.path and may_be_shown(result):
            measured = tumor_percentage(result, review=review)
            aside = f"of the {'scored ' * bool(measured.unscored_mm2)}tissue"
            aside += f", with {counted(measured.undecided, 'finding')} undecided" * bool(measured.undecided)
            return {"Tumour percentage": Cell(measured.text, aside)}
    return {}


def _reviewed(review: Review, sizes: Sequence[float], percentage: dict[str, Cell]) -> list[Block]:
    """What a person concluded, and the sizes of the lesions that they marked."""
    signed, said = review.sign_off, []
    if sizes:
        lengths = [size_text(size, lymph_node=review.lymph_node) for size in sizes[:ROWS]]
        said.append(f"Lesions marked in review, outlined in black: {'; '.join(lengths)}{'; …' * bool(sizes[ROWS:])}.")
    if not signed:
        return [Text(" ".join(["Not signed off.", *said]))] if review.decisions else []
    said += [f"{counted(signed.undecided, 'finding')} left undecided."] * bool(signed.undecided)
    said.append(shorten(signed.note, _LONGEST_NOTE))
    signature = f"Signed off by {signed.who} on {signed.when[:10]}"
    if signed.outdated:
        return [Text(f"{signature}, but changed since. {' '.join(said)}", "warning")]
    tiles = {"Conclusion": Cell(conclusion_of(review), signature)}
    if sizes:
        kind = size_class(sizes[0]) if review.lymph_node else f"of {len(sizes):,} marked"
        tiles["Largest lesion"] = Cell(size_text(sizes[0]), kind)
    return [Tiles(tiles | percentage), *([Text(" ".join(said))] if any(said) else [])]


def _model_line(summary: Summary, tiles: dict[str, Cell]) -> str:
    """Under a signer's conclusion, the model's takes a line."""
    figures = [f"{name.lower()} {each.text}" for name, each in list(tiles.items())[1:]]
    return f"The model, before review: {'; '.join([summary.call, *figures])}."


def _pictures(
    result: SlideResult, details: SlideDetails, marked: Sequence[shapely.Geometry], height: int
) -> list[Block]:
    if not result.path:
        return [Text("The result comes from imported features, so there is no slide to show.")]
    try:
        with open_slide(result.path) as slide:
            tissue, views = TissueMap.of(slide, result, 2 * WIDTH), details.close_ups
            for lesion in marked:
                draw_outline(tissue, lesion)
            for number, (x, y, size) in enumerate(views, 1):
                _mark(tissue.pixels, tissue.place((x + size / 2, y + size / 2)), number, height)
            captions = [f"{n}: at {x + size / 2:.0f}, {y + size / 2:.0f}" for n, (x, y, size) in enumerate(views, 1)]
            close = [close_up(slide, view, caption=text) for view, text in zip(views, captions, strict=True)]
    except SlideError as error:
        return [Text(f"There are no pictures. {without_folders(str(error), result.path)}", "warning")]
    width = tissue.pixels.shape[1] / tissue.scale[0]
    across = f"The picture is {width * result.mpp[0] / 1000:.1f} mm across. " if result.mpp else ""
    whole = picture(tissue.pixels, (WIDTH, height), caption=across + colours_of(result))
    return [Gallery("", [whole], 1), class_legend(result), Gallery(details.close_ups_title, close, ACROSS)]


def _mark(pixels: np.ndarray, centre: np.ndarray, number: int, height: int) -> None:
    """A numbered disc, of the same size on paper whatever the slide's shape."""
    unit = max(pixels.shape[1] / WIDTH, pixels.shape[0] / height)
    x, y = np.rint(centre + 11 * unit * np.array([1, -1])).astype(int).tolist()
    cv2.line(pixels, (x, y), centre.tolist(), (29, 32, 39), round(unit) or 1, cv2.LINE_AA)
    cv2.circle(pixels, (x, y), round(7 * unit), (29, 32, 39), -1, cv2.LINE_AA)
    font, scale, stroke = cv2.FONT_HERSHEY_SIMPLEX, 0.38 * unit, round(unit) or 1
    (width, tall), _ = cv2.getTextSize(str(number), font, scale, stroke)
    cv2.putText(pixels, str(number), (x - width // 2, y + tall // 2), font, scale, (255,) * 3, stroke, cv2.LINE_AA)


def findings_table(result: SlideResult, review: Review) -> Table:
    """A finding that was redrawn has the size that the reviewer gave it."""
    assert result.rule and result.mpp
    decided, rows = Matcher(result.lesions).decided(review.decisions), list[tuple[str, ...]]()
    for place, lesion in enumerate(result.lesions[:ROWS]):
        name = f"{'Faint peak' if lesion.faint else 'Finding'} {place + 1}"
        decision, area, word = decided.get(place), lesion.geometry, "" if lesion.faint else "undecided"
        if decision and decision.is_lesion:
            if first := [at for at, its in decided.items() if its is decision and at < place]:
                rows.append((name, f"part of the same lesion as {min(first) + 1}", ""))
                continue
            area, word = decision.geometry, "redrawn" if decision.origin == "drawn" else "accepted"
        elif decision:
            word = "rejected"
        rows.append((name, word, size_text(size_mm(area, result.mpp))))
    notes = [f"The first {ROWS} of {len(result.findings):,} findings."] * (len(result.findings) > ROWS)
    notes += ["Benign tissue often gives a faint peak."] * any(each.faint for each in result.lesions[:ROWS])
    notes += ["The model's sizes are good to about one patch."] * (not result.outlines)
    notes += [f"In validation: {result.rule.validation}."] * bool(result.rule.validation)
    return Table("", ("", "Review", "Longest diameter"), rows, " ".join([*notes, *result.rule.caveats]), labels=2)
