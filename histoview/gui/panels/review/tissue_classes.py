"""A class map's classes with their areas, and the button that makes its outlines the slide's own."""

from dataclasses import replace
from functools import partial
from itertools import product

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPixmap
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from histoview.gui.model.units import figure
from histoview.gui.style.settings import push_button
from histoview.gui.style.widgets import column, plain_tip
from histoview.gui.workspace import Workspace
from histoview.outlines.colours import class_colours
from histoview.outlines.outline import Outline
from histoview.outlines.tissue_classes import PREDICTED
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.prediction.segment import areas_of, share_text

_TIP = "Copy the model's outlines to this slide's own, to correct them. Training then learns from them."


class ClassesView(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._session = workspace, workspace.session
        self.table = table = QTreeWidget()
        table.setRootIsDecorated(False)
        table.setHeaderLabels(["Class", "mm²", "Share"])
        table.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.add = push_button("Add its outlines, to edit", self._add, _TIP)
        self.setLayout(column(table, self.add))
        self._session.result_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        areas = areas_of(self._session.result) if self._session.result else {}
        colours, swatch = class_colours(areas), QPixmap(12, 12)
        self.table.clear()
        for name, area in areas.items():
            item = QTreeWidgetItem(self.table, [name, figure(area), share_text(area, areas)])
            swatch.fill(QColor(colours[name]))
            item.setIcon(0, swatch)
            item.setToolTip(0, plain_tip(name))
            for row, place in product((item, self.table.headerItem()), (1, 2)):
                row.setTextAlignment(place, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setVisible(bool(areas))

    def _add(self) -> None:
        def done(outlines: list[Outline]) -> None:
            self._session.outline_files.add(outlines)
            self._workspace.set_showing("outlines", True)

        if result := self._session.result:
            self._session.for_slide("predicted outlines", partial(_plain_outlines, result), done, in_order=True)


def _plain_outlines(result: SlideResult) -> list[Outline]:
    """Their measurements would be wrong after the first edit."""
    predicted = kind_named(result.kind).outlines(result)
    return [replace(each, kind=each.kind.removeprefix(PREDICTED), measurements={}) for each in predicted]
