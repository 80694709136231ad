from qtpy.QtWidgets import QTextBrowser

from histoview.reports.charts import Axis, Line, chart
from histoview.reports.page import Gallery, Section, render_page


def test_a_text_browser_draws_a_reports_charts(qtbot):
    figure = chart("", [Line("", [0, 1], [0.5, 0.5])], Axis("x"), Axis("y"))
    qtbot.addWidget(browser := QTextBrowser())
    browser.setHtml(render_page("Title", "", [Section("", [Gallery("", [figure])])]))
    browser.resize(720, 500)
    image = browser.grab().toImage()
    column = [image.pixelColor(image.width() // 4, y) for y in range(image.height() // 5, image.height())]
    assert any(each.blue() - each.green() > 80 for each in column)  # the purple line
    assert "font-size" not in browser.toPlainText()
