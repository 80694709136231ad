"""What outlines and corrections say of a slide's tissue classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import shapely

from histoview.errors import HistoviewError
from histoview.jobs.batch import Batch, each_slide
from histoview.jobs.progress import Progress
from histoview.outlines.classes import Role, role_of
from histoview.outlines.geometry import merged, polygons_of
from histoview.outlines.tissue_classes import class_key, class_regions, lacks_classes
from histoview.segmenter.model import MOST_CLASSES
from histoview.study.case import Case
from histoview.study.names import is_tumor_label, listed, one_spelling
from histoview.study.reviews import Decision, read_review
from histoview.study.study import Study
from histoview.workflows.patching.partition import require_on_tissue
from histoview.workflows.patching.patches import patches_of

_NOTHING = shapely.Polygon()


@dataclass(frozen=True)
class ClassLabels:
    case: Case
    outlined: Mapping[str, shapely.Geometry]
    """The region of each class, as this slide spells it."""
    scanned: shapely.Geometry
    size: tuple[int, int]
    decisions: Sequence[Decision]
    lacks_classes: bool
    """Some of its outlines were passed over for want of a class."""

    def regions(self, classes: Sequence[str], has_rest: bool) -> list[shapely.Geometry]:
        """One for each of `classes`, no two overlapping. With `has_rest` the last is all that the first is not."""
        by_key = {class_key(name): region for name, region in self.outlined.items()}
        regions = [by_key.get(class_key(name), _NOTHING) for name in classes]
        tumor = [number for number, name in enumerate(classes) if _is_tumor(name, self.case.classes)]
        if has_rest:
            is_benign = bool(tumor) and is_tumor_label(self.case.record.label or "") is False
            is_complete = self.case.is_complete if self.outlined else is_benign
            regions[-1] = self.scanned.difference(regions[0]) if is_complete else merged(_others(by_key, classes[0]))
        for decision in self.decisions if tumor else ():
            _correct(regions, decision, tumor)
        return regions


def read_class_labels(
    study: Study, cases: Sequence[Case], progress: Progress, *, corrected: bool = False
) -> Batch[ClassLabels]:
    """Unusable slides are reported; outlines that may be wrong stop the step."""
    read = each_slide("Reading outlines", partial(_read, study, corrected), cases, progress)
    if names := [name for name, labels in read.results.items() if labels.lacks_classes]:
        progress.note(f"Outlines with no class, or whose class is still `Predicted`, are left out on {listed(names)}.")
    return read


def classes_of(slides: Sequence[ClassLabels]) -> tuple[tuple[str, ...], bool]:
    """Each by its commonest spelling, and whether a last one has been added for the tissue outside a lone class."""
    names = sorted(
        set(one_spelling([n for slide in slides for n in slide.outlined], class_key).values()), key=class_key
    )
    if not names:
        raise HistoviewError(
            "A segmenter learns from outlines that have classes, such as Tumor and Stroma, and no training slide has "
            "any. Draw some, or give a folder of them to `histoview init STUDY --update --annotations DIR`."
        )
    if len(names) > MOST_CLASSES:
        raise HistoviewError(
            f"The outlines have {len(names):,} classes, and a segmenter can have {MOST_CLASSES}. Leave some out with "
            "`histoview amend STUDY --class NAME=ignore`."
        )
    if len(names) > 1:
        return tuple(names), False
    return (names[0], "rest" if class_key(names[0]) == "other" else "other"), True


def _read(study: Study, corrected: bool, case: Case, _: Progress) -> ClassLabels:
    with case.open() as slide:
        outlines = case.drawing(slide).outlines if case.has_outlines else ()
        outlined = class_regions(outlines, case.classes)
        if outlined and not (case.outlines_were_seen or case.record.outlines_checked):
            patches = patches_of(case, study.settings.patches, study.settings.tissue_sensitivity, slide)
            region = shapely.GeometryCollection(list(polygons_of(list(outlined.values()))))
            require_on_tissue(case, region, patches, slide, "area")
        x, y, width, height = slide.bounds
        decisions = read_review(case).decisions if corrected else ()
        scanned = shapely.box(x, y, x + width, y + height)
        return ClassLabels(case, outlined, scanned, slide.size, decisions, lacks_classes(outlines, case.classes))


def _others(by_key: Mapping[str, shapely.Geometry], name: str) -> list[shapely.Geometry]:
    return [region for key, region in by_key.items() if key != class_key(name)]


def _is_tumor(name: str, mapping: Mapping[str, Role]) -> bool:
    return any(role_of(spelling, mapping) == "tumor" for spelling in (name, class_key(name)))


def _correct(regions: list[shapely.Geometry], decision: Decision, tumor: Sequence[int]) -> None:
    """The area leaves the classes that the verdict rules out. If only one remains, it joins that."""
    possible = [number for number in range(len(regions)) if (number in tumor) == (decision.verdict == "tumor")]
    for number, region in enumerate(regions):
        if number not in possible:
            regions[number] = merged([region.difference(decision.geometry)])
        elif len(possible) == 1:
            regions[number] = merged([region, decision.geometry])
