"""The step `init`: match slides, labels and outlines, show what came of it, and make the study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from histoview.errors import HistoviewError, SlideError
from histoview.evaluation.splits import a_fifth
from histoview.files import locked
from histoview.jobs.batch import Problem
from histoview.jobs.progress import SILENT, Progress
from histoview.outlines.reading import outline_files
from histoview.slides.discovery import slide_identity
from histoview.study.carrying import notes_on_set_aside
from histoview.study.case import Case, loose_cases, require_distinct
from histoview.study.feature_leakage import require_features_unseen
from histoview.study.intake.camelyon import recognise
from histoview.study.intake.feature_files import check_features, find_feature_files
from histoview.study.intake.labels import LabelRow, LabelTable, match_rows, read_labels
from histoview.study.intake.loose_edits import brings_outlines, notes_on_loose_edits
from histoview.study.names import is_exhaustive, listed, one_label, patient_from_name
from histoview.study.settings import Settings, SlideRecord, units
from histoview.study.study import Study, changed, is_study, validated

_FROM_TABLE = ("label", "patient", "site", "group", "split", "mpp", "exhaustive")


@dataclass(frozen=True)
class Plan:
    """What a study would hold. Nothing has been written; `records` may be edited before `create_study`."""

    records: tuple[SlideRecord, ...]
    notes: tuple[str, ...] = ()
    """What did not match, and what was assumed."""
    problems: tuple[Problem, ...] = ()
    """Slides that are listed, but cannot be used as they are."""
    unmatched_rows: tuple[LabelRow, ...] = ()
    unmatched_outlines: Mapping[str, Path] = field(default_factory=dict)


def plan_study(
    slides: Path | str | None,
    labels: Path | str | None = None,
    annotations: Path | str | None = None,
    *,
    features: Path | str | None = None,
    seed: int = 0,
    updating: Study | None = None,
    progress: Progress = SILENT,
) -> Plan:
    """Without `annotations`, outlines are looked for among the slides, and in an `annotations` folder next to them.

    When `updating` a study, what it knows of a slide stays wherever the new inputs say nothing. With neither
    `slides` nor `features`, it keeps its own.
    """
    if not (slides or features or updating):
        raise HistoviewError("A study needs a folder of slides, or of features: `histoview init STUDY SLIDE_DIR`.")
    slides = _existing(slides, "slides") if slides else None
    camelyon = recognise(slides) if slides and slides.is_dir() else None
    cases = require_distinct(loose_cases(camelyon.slides if camelyon else [slides])) if slides else []
    table = read_labels(Path(labels)) if labels else camelyon.table if camelyon else None
    if annotations:
        outline_folders = [_existing(annotations, "outlines")]
    else:
        outline_folders = [each for each in (slides, slides.parent / "annotations") if each.is_dir()] if slides else []
    fields: dict[str, dict[str, Any]] = {case.name: {"name": case.name, "path": case.path} for case in cases}
    before = updating.settings.slides if updating else ()
    if not (slides or features):
        fields = {record.name: {"name": record.name} for record in before}
    notes: list[str] = []
    if features:
        _add_features(fields, _existing(features, "features"), notes)
    unmatched_rows = _add_labels(fields, table, notes)
    unmatched_outlines = _add_outlines(fields, outline_folders, notes)
    _add_earlier(fields, before, notes if table else [])
    _note_gaps(fields, table, notes)
    _mark_partly_outlined(fields, notes)
    problems = [problem for its in progress.each("Checking slides", list(fields.values())) if (problem := _check(its))]
    if slides and slides.is_file() and problems and problems[0].status == SlideError.status:
        raise HistoviewError(f"{problems[0].message} Give a folder of slides, and a table as --labels.")
    problems += _check_features(fields, progress) if features else []
    records = with_splits([validated(SlideRecord, its) for its in fields.values()], seed, notes)
    notes += notes_on_set_aside(updating.cases) if updating else notes_on_loose_edits(records)
    return Plan(records, tuple(notes), tuple(problems), unmatched_rows, unmatched_outlines)


def create_study(folder: Path | str, plan: Plan, *, update: bool = False, **settings: Any) -> Study:
    """Write the study. With `update`, an existing one takes the plan's slides, and keeps its edits and models."""
    folder = Path(folder).resolve()
    with locked(folder / ".lock"):
        before = Study.open(folder).settings if is_study(folder) else None
        wanted = changed(before or Settings(folder=folder), **settings, slides=plan.records)
        if before and wanted != before and not update:
            raise HistoviewError(f"{folder} is a study already. Choose another folder, or give --update to change it.")
        study = Study(folder, wanted)
        require_features_unseen(study, [case for case in study.cases if case.record.split == "test"])
        study.save()
    return study


def with_splits(records: Sequence[SlideRecord], seed: int, notes: list[str]) -> tuple[SlideRecord, ...]:
    """Give a split to each labelled or outlined slide that lacks one."""
    unit = units(records)
    known = {unit[record.name]: record.split for record in records if record.split}
    usable = [record for record in records if record.label or record.outlines or brings_outlines(record)]
    test = set() if known else a_fifth([(unit[record.name], record.label or "") for record in usable], seed, leaving=2)
    if lacking := [record.name for record in usable if unit[record.name] not in known]:
        notes.append(
            f"These have no split, and are used for training: {listed(lacking)}."
            if known
            else f"No split is given, so a fifth of the patients ({len(test)}) is set aside for testing."
        )
    for person in test:
        known[person] = "test"
    splits = {record.name: record.split or known.get(unit[record.name], "train") for record in usable}
    return tuple(record.model_copy(update={"split": splits.get(record.name, record.split)}) for record in records)


def tidied(study: Study, notes: list[str]) -> Study:
    """After slides were amended: labels spelt one way, and a split for each slide that now needs one."""

    def tidy(settings: Settings) -> Settings:
        spelling = one_label([record.label for record in settings.slides if record.label])
        records = [record.model_copy(update={"label": spelling.get(record.label or "")}) for record in settings.slides]
        return changed(settings, slides=with_splits(records, settings.split_seed, notes))

    return study.update(tidy)


def _existing(path: Path | str, what: str) -> Path:
    if not Path(path).exists():
        raise HistoviewError(f"There is no folder of {what} at {path}.")
    return Path(path).resolve()


def _add_labels(fields: dict[str, dict[str, Any]], table: LabelTable | None, notes: list[str]) -> tuple[LabelRow, ...]:
    matches = match_rows(table or LabelTable(()), fields)
    if table and not matches.rows:
        raise HistoviewError(
            f"No row of the labels table names one of the slides. It has {listed([r.slide for r in table.rows], 3)}; "
            f"the slides are {listed(list(fields), 3)}."
        )
    notes += [*(table.notes if table else ()), *matches.notes]
    if matches.unmatched_rows:
        rows = [f"{row.slide} (line {row.line})" for row in matches.unmatched_rows]
        notes.append(f"These rows of the table match no slide: {listed(rows, 10)}.")
    for name, its in fields.items():
        row = matches.rows.get(name, LabelRow(name))
        its |= {column: getattr(row, column) for column in _FROM_TABLE}
        its["patient"] = row.patient or patient_from_name(name)
    return matches.unmatched_rows


def _add_earlier(fields: dict[str, dict[str, Any]], before: Sequence[SlideRecord], notes: list[str]) -> None:
    staying = [record for record in before if record.name in fields]
    if kept := [record.name for record in staying if record.label and not fields[record.name]["label"]]:
        notes.append(
            f"The table gives these no label, so they keep the study's: {listed(kept, 10)}. To leave a slide out: "
            '`histoview amend STUDY SLIDE_NAME --label ""`.'
        )
    for old in staying:
        fields[old.name] = dict(old) | {key: value for key, value in fields[old.name].items() if value is not None}


def _note_gaps(fields: dict[str, dict[str, Any]], table: LabelTable | None, notes: list[str]) -> None:
    if table and (unlabelled := [name for name, its in fields.items() if not its["label"]]):
        notes.append(f"These slides have no label: {listed(unlabelled, 10)}.")
    if alone := sum(not its["patient"] for its in fields.values()):
        notes.append(
            f"No patient is given for {alone:,} of the slides, so each counts as its own patient. If a patient has "
            "several slides, add a `patient` column, or results will look better than they are."
        )


def _mark_partly_outlined(fields: dict[str, dict[str, Any]], notes: list[str]) -> None:
    if partial := [name for name, its in fields.items() if its["exhaustive"] is None and not is_exhaustive(name)]:
        notes.append(f"These are named as CAMELYON16's partly outlined slides, so they give no B: {listed(partial)}.")
    for name in partial:
        fields[name]["exhaustive"] = False


def _add_outlines(fields: dict[str, dict[str, Any]], folders: Sequence[Path], notes: list[str]) -> dict[str, Path]:
    found: dict[str, set[Path]] = defaultdict(set)
    for folder in folders:
        for name, paths in outline_files(folder).items():
            found[name].update(paths)
    matches = match_rows(LabelTable(tuple(map(LabelRow, found))), fields)
    for name, row in matches.rows.items():
        first, *others = sorted(found[row.slide])
        if others:
            raise HistoviewError(f"{name} has two outline files, {first} and {others[0]}. Keep one in the folder.")
        fields[name]["outlines"] = first
    unmatched = {row.slide: min(found[row.slide]) for row in matches.unmatched_rows}
    if unmatched:
        notes.append(f"These outline files match no slide: {listed([path.name for path in unmatched.values()], 10)}.")
    return unmatched


def _add_features(fields: dict[str, dict[str, Any]], folder: Path, notes: list[str]) -> None:
    if not (files := find_feature_files(folder)):
        raise HistoviewError(f"There are no .h5 or .pt files of features in {folder}.")
    matches = match_rows(LabelTable(tuple(map(LabelRow, files))), fields)
    if matches.unlabelled_slides:
        notes.append(f"These slides have no feature file: {listed(matches.unlabelled_slides, 10)}.")
    if fields and matches.unmatched_rows:
        notes.append(f"These have features and no slide: {listed([row.slide for row in matches.unmatched_rows], 10)}.")
    for name, row in (matches.rows | {row.slide: row for row in matches.unmatched_rows}).items():
        fields.setdefault(name, {"name": name})["features"] = files[row.slide]


def _check_features(fields: dict[str, dict[str, Any]], progress: Progress) -> list[Problem]:
    records = [validated(SlideRecord, its) for its in fields.values() if its.get("features")]
    checked = check_features(records, progress)
    for name, (_, identity) in checked.results.items():
        fields[name].setdefault("identity", identity)
    return list(checked.problems)


def _check(fields: dict[str, Any]) -> Problem | None:
    if not fields.get("path"):
        return None
    try:
        fields["identity"] = slide_identity(fields["path"])
        with Case(validated(SlideRecord, fields)).open() as slide:
            slide.require_mpp()
    except SlideError as error:
        return Problem(fields["name"], error.status, str(error))
    return None
