"""Working a panel's controls with the mouse and keys."""

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDialog, QDialogButtonBox

LEFT, Key = Qt.MouseButton.LeftButton, Qt.Key


def open_tab(app, title):
    """Click the tab, and give its panel."""
    bar = app.window.tabs.tabBar()
    index = [bar.tabText(each) for each in range(bar.count())].index(title)
    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
    app.settle()
    return app.window.tabs.currentWidget().built()


def push(app, button):
    assert button.isVisible()
    QTest.mouseClick(button, LEFT)
    app.settle()


def pick(box, text):
    for _ in range(abs(steps := box.findText(text) - box.currentIndex())):
        QTest.keyClick(box, Key.Key_Down if steps > 0 else Key.Key_Up)
    assert box.currentText() == text


def enter(spin, value):
    spin.selectAll()
    QTest.keyClicks(spin, str(value))
    QTest.keyClick(spin, Key.Key_Tab if isinstance(spin.window(), QDialog) else Key.Key_Enter)


def drag_over(widget, *places):
    QTest.mousePress(widget, LEFT, pos=places[0])
    for place in places[1:]:
        QTest.mouseMove(widget, place)
    QTest.mouseRelease(widget, LEFT, pos=places[-1])


def shown_dialog():
    (dialog,) = (each for each in QApplication.topLevelWidgets() if isinstance(each, QDialog) and each.isVisible())
    return dialog


def save_dialog(app):
    push(app, shown_dialog().findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Save))
