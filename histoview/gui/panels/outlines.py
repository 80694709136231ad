"""The outlines of the slide on screen: listed, measured, classified and named."""

from collections.abc import Callable

from qtpy.QtCore import QItemSelection, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QCheckBox, QHeaderView, QLineEdit, QTableView, QWidget

from histoview.gui.panels.outline_rows import OutlineRows
from histoview.gui.style.widgets import NarrowBox, advice, button_for, column, form, holding, label, row
from histoview.gui.workspace import Workspace
from histoview.plurals import counted

_USUAL_CLASSES = ("Tumor", "Benign")
_NONE_YET = "No outlines yet.\n\nDraw a polygon (P), freehand (F) or a rectangle (R), or drop a file of outlines here."


class OutlinesPanel(QWidget):
    """`kind` and `name` are the selected outline's. `next_kind` is the class of those drawn next, and changes none."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session, self._editor = workspace.session, workspace.session.editor
        self._give_keys_back = workspace.slide_focus_wanted.emit
        self._rows = OutlineRows()
        self._following = False
        self.table = self._make_table()
        self.kind, self.next_kind = self._make_class_box(self._classify), self._make_class_box(self._choose_next)
        self.name = QLineEdit(placeholderText="Optional")
        self.complete = QCheckBox("All tumour on this slide is outlined")
        self.complete.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.complete.setToolTip("Only then is the tissue outside the outlines used as benign in training")
        self._advice, self._summary = advice(), label(role="muted")
        self._selected = holding(
            column(label("Selected outline", "heading"), form(("Class", self.kind), ("Name", self.name)))
        )
        edit, keep = (
            [button_for(workspace.actions[command]) for command in commands]
            for commands in (("undo", "redo", "delete"), ("outlines", "import", "export"))
        )
        layout = column(row(*edit, None, *keep, spacing=2), form(("Draw next as", self.next_kind)), margin=10)
        layout.addWidget(self.table, 1)
        layout.addWidget(self._advice, 1)
        layout.addLayout(column(self._selected, self.complete, self._summary, spacing=10))
        self.setLayout(layout)
        self.name.editingFinished.connect(self._take_typing)
        self.name.returnPressed.connect(lambda: self._give_keys_back())
        self.complete.clicked.connect(self._editor.set_complete)
        self._editor.changed.connect(self._reload)
        self._editor.selection_changed.connect(self._follow)
        self._session.documents.leaving.connect(self._take_typing)
        self._session.slide_changed.connect(self._reload)
        self._session.documents.saved.connect(self._summarise)
        self._reload()

    def sizeHint(self) -> QSize:
        return QSize(320, 400)

    def _make_class_box(self, use: Callable[[str], None]) -> NarrowBox:
        box = NarrowBox(8, editable=True)
        box.setToolTip("Choose a class, or type a new one")
        box.textActivated.connect(use)
        box.activated.connect(lambda: self._give_keys_back())
        if typed := box.lineEdit():
            typed.editingFinished.connect(self._take_typing)
            typed.returnPressed.connect(lambda: self._give_keys_back())
        return box

    def _make_table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setIconSize(QSize(10, 10))
        table.setTabKeyNavigation(False)
        table.setModel(self._rows)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 12)
        header = table.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, self.fontMetrics().horizontalAdvance("0.0888 mm²") + 14)
        header.resizeSection(2, self.fontMetrics().horizontalAdvance("Diameter") + 16)
        table.selectionModel().selectionChanged.connect(self._chosen)
        table.activated.connect(self._go_to)
        return table

    def _reload(self) -> None:
        editor, slide = self._editor, self._session.slide
        if not editor.outlines and (self.table.hasFocus() or self.name.hasFocus()):
            self._give_keys_back()
        scrolled = self.table.verticalScrollBar().value()
        self._rows.set_outlines(editor.outlines, slide.mpp if slide else None)
        self.table.verticalScrollBar().setValue(scrolled)
        self.table.setVisible(bool(editor.outlines))
        self._advice.setVisible(not editor.outlines)
        if editor.drawing:
            self._advice.setText(_NONE_YET)
        else:
            self._advice.setText("" if self._session.case else "Open a slide to see and draw its outlines.")
        kinds = sorted({*_USUAL_CLASSES, editor.new_kind, *(each.kind for each in editor.outlines)} - {""})
        for box in (self.kind, self.next_kind):
            box.clear()
            box.addItems(kinds)
        _set_text(self.next_kind, editor.new_kind)
        self.complete.setChecked(bool(editor.drawing and editor.drawing.complete))
        for widget in (self.next_kind, self.complete):
            widget.setEnabled(editor.drawing is not None)
        self._summarise()
        self._follow()

    def _summarise(self) -> None:
        state = "not saved yet" if self._editor.is_unsaved else "edits are saved as you go"
        self._summary.setText(
            f"{counted(len(self._editor.outlines), 'outline')} · {state}" if self._editor.drawing else ""
        )

    def _follow(self) -> None:
        selected, outline = self._editor.selected, self._editor.selected_outline
        self._following = True
        self.table.setCurrentIndex(QModelIndex() if selected is None else self._rows.index(selected, 0))
        self._following = False
        _set_text(self.kind, outline.kind if outline else "")
        self.name.setText(outline.name if outline else "")
        if outline is None and (self.kind.hasFocus() or self.name.hasFocus()):
            self._give_keys_back()
        self._selected.setVisible(outline is not None)

    def _chosen(self, selected: QItemSelection) -> None:
        if not self._following:
            self._editor.select(selected.indexes()[0].row() if selected.indexes() else None)

    def _go_to(self, index: QModelIndex) -> None:
        self._session.view.frame(self._editor.outlines[index.row()].geometry.bounds)

    def _classify(self, kind: str) -> None:
        self._editor.amend(kind=kind.strip())

    def _choose_next(self, kind: str) -> None:
        self._editor.new_kind = kind.strip() or self._editor.new_kind
        _set_text(self.next_kind, self._editor.new_kind)

    def _take_typing(self) -> None:
        """A class or a name that is still being typed counts, also when the user leaves the slide or quits."""
        for box, use in ((self.next_kind, self._choose_next), (self.kind, self._classify)):
            if (typed := box.lineEdit()) and typed.isModified():
                use(typed.text())
        if self.name.isModified():
            self._editor.amend(name=self.name.text().strip())


def _set_text(box: NarrowBox, text: str) -> None:
    box.setCurrentIndex(box.findText(text))
    box.setEditText(text)
