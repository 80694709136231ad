"""Tiny slides, and edits that are told apart by a number."""

import shapely

from histoview.outlines.outline import Outline
from histoview.outlines.writing import write_outlines
from histoview.study.case import Drawing, loose_cases
from histoview.study.edits.store import Merged
from histoview.study.reviews import Decision, Review, SignOff, read_review, save_review
from histoview.study.study import Study
from histoview.workflows.intake.create import create_study, plan_study
from tests.support.slides import texture, write_slide


def tiny_slide(path, image=0, mpp=1.0, **options):
    return write_slide(path, texture(64, 64, image), mpp, downsamples=(1,), tile=64, compression="zlib", **options)


def square(number):
    return shapely.box(number, number, number + 8, number + 8)


def outline(number, kind="Tumor"):
    return Outline(square(number), kind)


def outline_file(path, *numbers):
    write_outlines(path, list(map(outline, numbers)))
    return path


def numbers(things):
    return [int(each.geometry.bounds[0]) for each in things]


def loose(path):
    return loose_cases([path])[0]


def drawn(case):
    return numbers(case.drawing().outlines)


def draw(case, *added):
    before = case.drawing()
    case.save_drawing(Drawing((*before.outlines, *map(outline, added)), before.complete), before)


def sign(case, *decided, who="first"):
    before = read_review(case)
    decisions = (*before.decisions, *(Decision(square(each), "tumor", "finding", who) for each in decided))
    save_review(case, Review.of(decisions, (*before.sign_offs, SignOff("", who))), before)


def init(project, name="study"):
    """Make or update the study of `project/slides`."""
    folder = project / name
    before = Study.open(folder) if (folder / "study.toml").exists() else None
    return create_study(folder, plan_study(project / "slides", updating=before), update=before is not None)


def correct_tissue(case, add, remove):
    areas = tuple(Outline(area, kind) for area, kind in ((add, "add"), (remove, "remove")) if not area.is_empty)
    case.edits.tissue.update(lambda _: Merged(areas))
