"""What the one-page report on a slide says and shows."""

from datetime import date
from importlib.metadata import version
from textwrap import shorten

import cv2
import numpy as np

from histoview.errors import SlideError
from histoview.evaluation.page import WIDTH, Block, Cell, Gallery, Section, Table, Text, Tiles, picture, render_page
from histoview.files import without_folders
from histoview.slides.slide import open_slide
from histoview.study.assessment.report_pictures import ACROSS, TissueMap, close_up, colours_of
from histoview.study.prediction.results import PROBABILITY, SlideResult, Summary, percent
from histoview.study.teaching.confirmed import Matcher
from histoview.study.teaching.reviews import Review

_MAP_HEIGHT, _LEAST_MAP_HEIGHT, _HEIGHT_OF_A_WARNING = 345, 220, 42
_ROWS, _LONGEST_NOTE = 5, 160


def slide_page(summary: Summary, result: SlideResult | None, review: Review) -> str:
    """HTML that fits one sheet of paper."""
    blocks: list[Block] = [_verdict(summary, result), *(Text(each, "warning") for each in _warnings(summary))]
    blocks += [Text(said)] if (said := _reviewed(review)) else []
    if result:
        blocks += _pictures(result, max(_MAP_HEIGHT - _HEIGHT_OF_A_WARNING * (len(blocks) - 1), _LEAST_MAP_HEIGHT))
        blocks.append(_findings(result, review) if result.rule else _diagnoses(result))
    subtitle = f"Model {summary.model} · histoview {version('histoview')} · {date.today().isoformat()}"
    return render_page(summary.name, subtitle, [Section("", blocks)])


def _verdict(summary: Summary, result: SlideResult | None) -> Tiles:
    if not summary.has_result:
        return Tiles({"Result": Cell(summary.call, summary.status)})
    doubt = "unfamiliar slide" if summary.unfamiliar else "" if summary.status == "ok" else summary.status
    if not summary.rule:
        call = Cell(summary.call, doubt)
        return Tiles({"Diagnosis suggested": call, "Probability": Cell(percent(summary.probability or 0))})
    tiles = {
        "Result": Cell(summary.call, doubt),
        "Probability of tumour": Cell(
            percent(summary.probability or 0), f"flagged from {percent(summary.rule.slide_threshold)}"
        ),
        "Tumour share": Cell(f"{summary.measures['tumor_share']:.1%}", "of the scored tissue"),
    }
    if result:
        largest = max((lesion.diameter_mm for lesion in result.clear_lesions), default=0)
        tiles["Findings"] = Cell(f"{len(result.clear_lesions):,}", f"largest {largest:.2f} mm" if largest else "")
    return Tiles(tiles)


def _warnings(summary: Summary) -> list[str]:
    if not summary.has_result:
        return [f"{summary.message} This says nothing about whether the slide is benign."]
    unscored = f" {summary.unscored:.1%} of the tissue was not scored, and may hold tumour." if summary.unscored else ""
    unfamiliar = "This slide is unlike the model's training data, so its result is not to be relied on."
    return [text for text in (unfamiliar * summary.unfamiliar, summary.message + unscored) if text]


def _reviewed(review: Review) -> str:
    """The figures above it are the model's, whatever a person decided."""
    drawn = sum(each.origin == "drawn" and each.is_lesion for each in review.decisions)
    said = [f"Lesions drawn in review, and not shown here: {drawn:,}."] if drawn else []
    if signed := review.sign_off:
        since = ", but changed since" if signed.outdated else ""
        said.append(f"Signed off by {signed.who} on {signed.when[:10]}{since}. {shorten(signed.note, _LONGEST_NOTE)}")
    return " ".join(said)


def _pictures(result: SlideResult, height: int) -> list[Block]:
    if not result.path:
        return [Text("The result comes from imported features, so there is no slide to show.")]
    try:
        with open_slide(result.path) as slide:
            tissue, views = TissueMap.of(slide, result, 2 * WIDTH), _views(result)
            for number, (x, y, size) in enumerate(views, 1):
                _mark(tissue.pixels, tissue.place((x + size / 2, y + size / 2)), number, height)
            captions = [f"{n}: at {x + size / 2:.0f}, {y + size / 2:.0f}" for n, (x, y, size) in enumerate(views, 1)]
            close = [close_up(slide, view, caption=text) for view, text in zip(views, captions, strict=True)]
    except SlideError as error:
        return [Text(f"There are no pictures. {without_folders(str(error), result.path)}", "warning")]
    width = tissue.pixels.shape[1] / tissue.scale[0]
    across = f"The picture is {width * result.mpp[0] / 1000:.1f} mm across. " if result.mpp else ""
    whole = picture(tissue.pixels, (WIDTH, height), caption=across + colours_of(result))
    title = "The strongest findings" if result.rule else "The patches that weighed most"
    return [Gallery("", [whole], 1), Gallery(title, close, ACROSS)]


def _views(result: SlideResult) -> list[list[float]]:
    """The squares (x, y, size) to show closely. A finding is shown with a rim of its surroundings."""
    if not result.rule:
        return [square for square in result.squares(result.weightiest(ACROSS)).tolist() if np.isfinite(square).all()]
    size = result.grid.size
    return [[x - size, y - size, 2 * size] for x, y in (lesion.centre for lesion in result.clear_lesions[:_ROWS])]


def _mark(pixels: np.ndarray, centre: np.ndarray, number: int, height: int) -> None:
    """A numbered disc, of the same size on paper whatever the slide's shape."""
    unit = max(pixels.shape[1] / WIDTH, pixels.shape[0] / height)
    x, y = np.rint(centre + 11 * unit * np.array([1, -1])).astype(int).tolist()
    cv2.line(pixels, (x, y), centre.tolist(), (29, 32, 39), round(unit) or 1, cv2.LINE_AA)
    cv2.circle(pixels, (x, y), round(7 * unit), (29, 32, 39), -1, cv2.LINE_AA)
    font, scale, stroke = cv2.FONT_HERSHEY_SIMPLEX, 0.38 * unit, round(unit) or 1
    (width, tall), _ = cv2.getTextSize(str(number), font, scale, stroke)
    cv2.putText(pixels, str(number), (x - width // 2, y + tall // 2), font, scale, (255,) * 3, stroke, cv2.LINE_AA)


def _findings(result: SlideResult, review: Review) -> Table:
    lesions, faint = result.clear_lesions, len(result.lesions) - len(result.clear_lesions)
    rows: list[tuple[str | float, ...]] = [
        (str(number), lesion.score, lesion.peak, f"{lesion.diameter_mm:.2f}", f"{lesion.area_mm2:.3f}")
        for number, lesion in enumerate(lesions[:_ROWS], 1)
    ]
    more = f"The first {_ROWS} of {len(lesions):,}. " if lesions[_ROWS:] else ""
    more += f"Faint findings, not listed: {faint:,}. " if faint else ""
    header: tuple[str, ...] = ("Finding", "Score", "Highest patch", "Longest diameter, mm", "Area, mm²")
    if decided := Matcher(lesions).decided(review.decisions):
        words = {place: "accepted" if each.verdict == "tumor" else "rejected" for place, each in decided.items()}
        header, rows = (*header, "Review"), [(*row, words.get(place, "undecided")) for place, row in enumerate(rows)]
    return Table("", header, rows, f"{more}Sizes are good to about one patch.")


def _diagnoses(result: SlideResult) -> Table:
    chances = [
        (name.removeprefix(PROBABILITY), p) for name, p in result.measures.items() if name.startswith(PROBABILITY)
    ]
    ranked = sorted(chances, key=lambda pair: -pair[1])
    more = f"The first {_ROWS} of {len(ranked)}." if ranked[_ROWS:] else ""
    return Table("", ("Diagnosis", "Probability"), [(name, percent(p)) for name, p in ranked[:_ROWS]], more)
