import numpy as np
from defusedxml import ElementTree

from histoview.metrics.table import Table
from histoview.reports.charts import Axis, Line, chart
from histoview.reports.page import Gallery, Section, Text, render_page
from tests.support.pages import Page

MARKUP = '<script>"&\x01{{ 1 }}'


def test_users_text_stays_text_in_pages_and_charts():
    figure = chart(MARKUP, [Line(MARKUP, [0, 1], [0, 1])], Axis("x"), Axis("y"))
    blocks = [Table(MARKUP, [MARKUP], [[MARKUP]]), Text(MARKUP, "code"), Gallery("", [figure])]
    page = Page(render_page(MARKUP, "", [Section("", blocks)]))
    assert page.text.count(MARKUP) == 7
    assert MARKUP.replace("\x01", "") in ElementTree.fromstring(page.pictures[0][1]).itertext()


def test_a_curve_of_a_million_points_makes_a_small_picture():
    x = np.linspace(0, 1, 1_000_000)
    assert len(chart("", [Line("", x, np.sqrt(x))], Axis("x"), Axis("y")).uri) < 30_000


def test_empty_parts_are_left_out():
    assert "Errors" not in render_page("", "", [Section("Errors", [Table("", ["a"], []), Gallery("", [])])])
