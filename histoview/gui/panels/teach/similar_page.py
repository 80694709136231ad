"""Find similar: the nearest patches in a gallery, and the slides most like the one on screen."""

from qtpy.QtWidgets import QListWidget, QListWidgetItem, QPushButton, QWidget

from histoview.gui.panels.gallery import Gallery, Spot
from histoview.gui.panels.teach.indexing import Indexing
from histoview.gui.panels.teach.picking import PickButton
from histoview.gui.panels.teach.searching import Searching
from histoview.gui.style.widgets import column, label, row
from histoview.gui.workspace import Workspace
from histoview.workflows.search.similar import SlideMatch, similar_slides

_UNPREPARED = "Prepare this slide, with the button below, to find tissue like a part of it."
_NO_QUERY = "Press Find similar, then click a patch or drag around a region."


class SimilarPage(QWidget):
    def __init__(self, workspace: Workspace, indexing: Indexing) -> None:
        super().__init__()
        self._session, self._indexing = workspace.session, indexing
        self._alike: tuple[SlideMatch, ...] = ()
        self.searching = Searching(workspace, indexing)
        self.pick = PickButton(workspace, "Find similar", "to find tissue like it", self.searching.look_for)
        self.clear, self.gallery, self.slides = QPushButton("Clear"), Gallery(workspace), QListWidget()
        self._heading = label("Slides most like this one", "heading")
        layout = column(row(self.pick, self.clear), margin=0)
        layout.addWidget(self.gallery, 1)
        layout.addLayout(column(self._heading, self.slides, spacing=4))
        self.setLayout(layout)
        self.clear.clicked.connect(self.searching.clear)
        self.slides.itemClicked.connect(self._open)
        self.slides.itemActivated.connect(self._open)
        self.searching.changed.connect(self._show_matches)
        indexing.replaced.connect(self._show_slides)
        self._session.slide_changed.connect(self._show_slides)
        self._show_slides()

    def _show_matches(self) -> None:
        found = self.searching.found
        spots = [Spot(m.slide, m.x, m.y, m.size, f"{m.score:.2f} {m.slide}") for m in found.matches] if found else []
        self.gallery.show_patches(spots, _NO_QUERY if self._indexing.on_screen else _UNPREPARED)
        self.clear.setEnabled(found is not None)

    def _show_slides(self) -> None:
        index, slide = self._indexing.index, self._indexing.on_screen
        self.pick.setEnabled(slide is not None)
        if self.searching.found is None:
            self._show_matches()
        self._alike = similar_slides(index, slide.case.name) if index and slide else ()
        self.slides.clear()
        self.slides.addItems([f"{m.score:.2f}   {m.slide}" + (f" · {m.label}" if m.label else "") for m in self._alike])
        self.slides.setFixedHeight(max(self.slides.sizeHintForRow(0), 0) * len(self._alike) + 4)
        for widget in (self._heading, self.slides):
            widget.setVisible(bool(self._alike))

    def _open(self, item: QListWidgetItem) -> None:
        self._session.show(self._alike[self.slides.row(item)].slide)
