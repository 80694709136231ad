"""How the chosen model did: its operating points and, for a detector, the table of experts and fusions."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QGridLayout, QLayout, QTableWidget, QTableWidgetItem, QWidget

from histoview.detector.fusion import METHODS
from histoview.detector.model import DetectorCard
from histoview.detector.postprocessing import Postprocessing
from histoview.gui.model.training import StudyModel
from histoview.gui.panels.train.facts import Facts, facts_of, figure
from histoview.gui.shell.dialogs import open_dialog
from histoview.gui.style.widgets import column, holding, label
from histoview.gui.workspace import Workspace

_RIGHT = Qt.AlignmentFlag.AlignRight


def details(facts: Facts) -> QWidget:
    parts: list[QWidget | QLayout] = [label("On validation patients", "heading"), _pairs(facts.scores)]
    if isinstance(facts.card, DetectorCard):
        parts += [label("Experts and fusions", "heading"), _fusions(facts.card.decision)]
    return holding(column(*parts, label("Settings", "heading"), _pairs(facts.settings)))


def change_text(model: StudyModel) -> str:
    """Why the model is out of date, if it is."""
    return f"Changed in the study since it was trained: {', '.join(model.changes)}." if model.changes else ""


def compare(workspace: Workspace, models: Sequence[StudyModel]) -> QDialog:
    """The models side by side."""
    facts = [facts_of(model.file) for model in models]
    columns = [
        each.scores | each.settings | {"Changed since": ", ".join(model.changes or ())}
        for each, model in zip(facts, models, strict=True)
    ]
    names = list(dict.fromkeys(name for group in (*(each.scores for each in facts), *columns) for name in group))
    table = QTableWidget(len(names), len(models))
    table.setShowGrid(False)
    table.setAlternatingRowColors(True)
    table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    table.setHorizontalHeaderLabels([model.name for model in models])
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    table.setVerticalHeaderLabels(names)
    for place, values in enumerate(columns):
        for line, name in enumerate(names):
            table.setItem(line, place, QTableWidgetItem(values.get(name, "")))
    table.resizeColumnsToContents()
    caution = "Scores are on validation patients, as the study was for each model. Evaluate tests a model."
    size = (min(260 + 230 * len(models), 1100), 600)
    return open_dialog(workspace, "Compare models", table, label(caution, "muted", wrap=True), size=size)


def _pairs(values: dict[str, str]) -> QLayout:
    grid = _grid()
    for line, (name, value) in enumerate(values.items()):
        grid.addWidget(label(name, "muted"), line, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(label(value, wrap=True), line, 1)
    grid.setColumnStretch(1, 1)
    return grid


def _fusions(decision: Postprocessing) -> QLayout:
    """The fusion that the model uses is in bold."""
    grid = _grid()
    for place, title in enumerate(("AUC", "Acc.", "Prec.", "Recall", "F1"), start=1):
        grid.addWidget(label(title, "muted"), 0, place, _RIGHT)
    for line, score in enumerate((*decision.experts, *decision.fusions), start=1):
        role = "heading" if score.name == decision.fusion else ""
        name = label(score.name, role or "muted")
        name.setToolTip(METHODS[score.name].description if score.name in METHODS else "One expert alone")
        grid.addWidget(name, line, 0)
        for place, value in enumerate((score.auc, score.accuracy, score.precision, score.recall, score.f1), start=1):
            grid.addWidget(label(figure(value), role), line, place, _RIGHT)
    key = "The one in bold is used. Tumour and benign patches weigh the same here."
    return column(grid, label(key, "muted", wrap=True), spacing=4)


def _grid() -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(7)
    grid.setVerticalSpacing(2)
    return grid
