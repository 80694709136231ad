"""Whatever happens, in any order: nothing that a person made is lost, and nothing is shown on another image."""

import os
import shutil
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from unittest import mock

import shapely
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from histoview.gui.model.editor import Editor
from histoview.gui.model.messages import Messages
from histoview.study.reviews import read_review
from histoview.study.study import Study
from histoview.study.versions import earlier_versions
from tests.support.edits import (
    correct_tissue,
    draw,
    drawn,
    init,
    loose,
    numbers,
    outline_file,
    sign,
    square,
    tiny_slide,
)

picks, kills = st.integers(0, 11), st.none() | st.integers(0, 3)
IMPORTED = 1
"""The one outline of the file that was made for image 0."""


class Killed(BaseException):
    pass


@contextmanager
def killed_at(write):
    """The process dies before that write, counted from 0, takes effect. Gives a list that then holds True."""
    writes, died = count(), []

    def flush(_):
        if next(writes) == write:
            died.append(True)
            raise Killed

    with suppress(Killed), mock.patch.object(os, "fsync", flush):
        yield died


class AtOnce:
    """Stands in for the window's background runner."""

    def run(self, key, work, done, failed=None, **_):
        done(work())


@dataclass
class Project:
    """`slides` gives the image under each name, `listed` the names in its study, and `made` each image's work."""

    folder: Path
    slides: dict
    listed: dict = field(default_factory=dict)
    made: dict = field(default_factory=lambda: defaultdict(set))
    replaced: dict = field(default_factory=dict)

    def path(self, name):
        return self.folder / "slides" / f"{name}.tif"

    def ways_to_open(self, name):
        in_study = [Study.open(self.folder / "study").case(name)] if name in self.listed else []
        return [loose(self.path(name)), *in_study]


@dataclass
class Window:
    editor: Editor
    made: set
    done: list = field(default_factory=list)


class Laboratory(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        os.environ["HISTOVIEW_HOME"] = str(folder / "home")
        self.projects, self.windows = [Project(folder / "first", {"a": 0, "b": 1})], []
        self.fresh, self.signed_for = count(10), {}
        first = self.projects[0]
        for name, image in first.slides.items():
            tiny_slide(first.path(name), image)
        tiny_slide(first.path("untouched"), 2)  # by which a copy is known to have its slides with it
        outline_file(first.path("a").with_suffix(".xml"), IMPORTED)
        draw(loose(first.path("a")), 2)
        first.made[0] |= {("outline", IMPORTED), ("outline", 2)}

    def pick(self, number):
        project = self.projects[number % len(self.projects)]
        name = sorted(project.slides)[number // 2 % 2]
        return project, name, project.slides[name]

    def open(self, number):
        project, name, image = self.pick(number)
        ways = project.ways_to_open(name)
        return ways[number // 4 % len(ways)], project.made[image]

    @rule(slide=picks, kill=kills, what=st.sampled_from(["outline", "tissue", "decision", "sign-off"]))
    def edit_by_command(self, slide, kill, what):
        (case, made), number = self.open(slide), next(self.fresh)
        with killed_at(kill) as died:
            if what == "outline":
                draw(case, number)
            elif what == "tissue":
                added = case.tissue_corrections()[0] | shapely.box(number, 0, number + 0.5, 1)
                correct_tissue(case, added, shapely.Polygon())
            else:
                sign(case, *[number] * (what == "decision"), who=str(number))
        if not died:
            made |= {(what, number), *[("sign-off", number)] * (what == "decision")}
            self.signed_for[number] = vouched(made)

    @rule(slide=picks)
    def open_a_window(self, slide):
        (case, made), editor = self.open(slide), Editor(AtOnce(), Messages())
        editor.enter(case.pinned(), None)
        self.windows = [*self.windows[-1:], Window(editor, made)]

    @precondition(lambda self: self.windows)
    @rule(which=picks, what=st.sampled_from(["draw", "draw", "delete", "undo"]))
    def edit_in_a_window(self, which, what):
        window = self.windows[which % len(self.windows)]
        if what == "draw":
            window.editor.draw(square(number := next(self.fresh)))
            window.made.add(("outline", number))
            window.done.append((window.made.discard, number))
        elif what == "delete" and window.editor.outlines:
            window.editor.select(which % len(window.editor.outlines))
            (number,) = numbers([window.editor.selected_outline])
            window.editor.delete()
            window.made.discard(("outline", number))
            window.done.append((window.made.add, number))
        elif what == "undo" and window.done:
            reverse, number = window.done.pop()
            is_shown = number in numbers(window.editor.outlines)
            window.editor.undo()
            if is_shown == (reverse == window.made.discard):
                reverse(("outline", number))

    @rule(slide=picks)
    def rename(self, slide):
        project, name, image = self.pick(slide)
        if not project.listed or image in project.listed.values():
            new = f"{name[0]}{next(self.fresh)}"
            project.path(name).rename(project.path(new))
            project.slides[new] = project.slides.pop(name)

    @rule(slide=picks, back=st.booleans())
    def replace_the_image(self, slide, back):
        project, name, image = self.pick(slide)
        if not project.listed or name in project.listed:
            project.slides[name] = project.replaced[name] if back and name in project.replaced else next(self.fresh)
            project.replaced[name] = image
            tiny_slide(project.path(name), project.slides[name])

    @rule(which=picks, kill=kills)
    def init_or_update(self, which, kill):
        project = self.projects[which % len(self.projects)]
        with killed_at(kill):
            init(project.folder)
        if (project.folder / "study" / "study.toml").exists():
            init(project.folder)
            project.listed = dict(project.slides)

    @precondition(lambda self: len(self.projects) == 1 and self.projects[0].listed)
    @rule()
    def copy_the_project(self):
        (first,), self.windows = self.projects, []
        made = defaultdict(set, {image: set(its) for image, its in first.made.items()})
        folder = shutil.copytree(first.folder, first.folder.with_name("copy"))
        self.projects.append(Project(folder, dict(first.slides), dict(first.listed), made, dict(first.replaced)))

    @invariant()
    def each_slide_shows_the_work_of_its_own_image_and_all_of_it(self):
        for project in self.projects:
            for name, image in project.slides.items():
                for case in project.ways_to_open(name):
                    review = read_review(case)
                    assert shown(case, review) == project.made[image]
                    assert case.has_outlines or not drawn(case)
                    if review.sign_off:
                        as_signed = self.signed_for[int(review.sign_off.who)] == vouched(project.made[image])
                        assert review.is_signed_off == as_signed

    @invariant()
    def the_work_of_a_replaced_image_can_be_got_back(self):
        for project in self.projects:
            for name in project.replaced.keys() & project.slides.keys():
                versions = earlier_versions(project.ways_to_open(name)[-1])
                kinds = {each.kind.name for each in versions if each.is_set_aside}
                assert kinds >= {KINDS[what] for what, _ in project.made[project.replaced[name]]}


KINDS = {"outline": "outlines", "tissue": "tissue", "decision": "review", "sign-off": "review"}


def vouched(made):
    return {each for each in made if each[0] in ("outline", "decision")}


def shown(case, review):
    found = {
        "outline": drawn(case),
        "tissue": [int(part.bounds[0]) for part in shapely.get_parts(case.tissue_corrections()[0]) if part.area],
        "decision": numbers(review.decisions),
        "sign-off": [int(each.who) for each in review.sign_offs],
    }
    return {(what, number) for what, its in found.items() for number in its}


def test_nothing_is_lost_and_nothing_is_shown_on_another_image(tmp_path_factory, home):
    runs = settings(max_examples=25, stateful_step_count=30, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Laboratory(tmp_path_factory.mktemp("laboratory")), settings=runs)
