"""Guards against leakage: judging a model on an image or a patient that it learnt from."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from histoview.encoders.seen import SaltedHashes, Seen
from histoview.errors import HistoviewError, SlideError
from histoview.jobs.progress import SILENT, Progress
from histoview.models.model_file import Card, ModelFile
from histoview.slides.discovery import slide_identity
from histoview.slides.identity import image_identity
from histoview.slides.perceptual import near_duplicates, perceptual_hash
from histoview.study.case import Case
from histoview.study.names import listed
from histoview.study.patients import patient_key
from histoview.study.settings import SlideRecord
from histoview.study.study import Study
from histoview.study.units import describe, leaks, units


def identified(study: Study, progress: Progress = SILENT) -> Study:
    """The study with the identities that format 1 did not record. It is not saved."""
    records = study.settings.slides
    if not (lacking := [record for record in records if record.path and not record.image]):
        return study
    found = {record.name: _as_it_is(record) for record in progress.each("Looking for copies of slides", lacking)}
    slides = tuple(found.get(record.name, record) for record in records)
    return Study(study.folder, study.settings.model_copy(update={"slides": slides}))


def require_no_leak(study: Study, progress: Progress = SILENT) -> None:
    """A study in format 1, or one edited by hand, may have a leak that `init` would refuse."""
    records = identified(study, progress).settings.slides
    if found := leaks(records):
        raise HistoviewError(f"Results on this study would flatter a model: {describe(found, records)}")
    if found := leaks(records, study.splits):
        pairs = [f"{leak.first.name} and {leak.second.name}" for leak in found]
        raise HistoviewError(
            f"Copies of one image are in both training and validation: {listed(pairs)}. "
            "`histoview init STUDY --update` records the copies, and keeps them together."
        )


def seen_of(study: Study, cases: Iterable[Case], inherited: Sequence[Seen] = ()) -> tuple[Seen, ...]:
    """What a model records when it has learnt from `cases`, starting from an encoder that had seen `inherited`.

    Their patients are entered in the registers.
    """
    records = [record for case in cases for record in (case.record, _as_it_is(case.record))]
    own = Seen.of(
        (identity for record in records for identity in (record.identity, record.image) if identity),
        (record.perceptual_hash for record in records if record.perceptual_hash),
    )
    patients = (f"patient {patient_key(record.patient)}" for record in records if record.patient)
    own.register(SaltedHashes.of(own.key, patients), study.folder)
    return *(seen.passed_on(study.folder) for seen in inherited), own


def slides_seen(model: ModelFile, cases: Iterable[Case], study: Study | None = None) -> list[str]:
    """Those of `cases` whose image or patient shaped the model or its encoder."""
    return seen_among(model.card(Card).seen, cases, study)


def seen_among(seen: Sequence[Seen], cases: Iterable[Case], study: Study | None = None) -> list[str]:
    """With their `study`, its register counts too, and so does any slide in it of their patient that was seen."""
    if not seen:
        return []
    recorded = [case.record for case in cases]
    asked = {record.name: _as_it_is(record) for record in recorded}
    kin = {record.name: record for record in (identified(study).settings.slides if study else ())} | asked
    exact = {identity for each in seen for identity in each.exact}
    hashes = [record.perceptual_hash for record in kin.values() if record.perceptual_hash]
    copies = {ours for ours, _ in near_duplicates(hashes, [its for each in seen for its in each.perceptual])}
    pages = [page for each in seen for page in each.pages(study.folder if study else None)]

    def was_seen(record: SlideRecord) -> bool:
        patients = (patient_key(record.patient), record.person) if record.patient else ()
        texts = [f"slide {record.identity}", *(f"patient {patient}" for patient in patients)]
        by_image = not exact.isdisjoint((record.identity, record.image)) or record.perceptual_hash in copies
        return by_image or any(page.holds(text) for page in pages for text in texts)

    known = {record.name for record in (*kin.values(), *recorded) if was_seen(record)}
    if not study:
        return [name for name in asked if name in known]
    unit = units(list(kin.values()))
    known_units = {unit[name] for name in known}
    return [name for name in asked if unit[name] in known_units]


def _as_it_is(record: SlideRecord) -> SlideRecord:
    """With the identities of the file that is there now. Those recorded stand for one that cannot be read."""
    with suppress(SlideError):
        if (path := record.path) and not (record.image and record.identity == slide_identity(path)):
            found = {"image": image_identity(path), "perceptual_hash": perceptual_hash(path)}
            return record.model_copy(update=found | {"identity": slide_identity(path)})
    return record
