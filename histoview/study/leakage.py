"""Guards against leakage: judging a model on a slide or a patient that it learnt from."""

from collections.abc import Iterable, Sequence

from histoview.encoders.model_file import Card, ModelFile
from histoview.encoders.seen import Seen
from histoview.slides.discovery import slide_identity
from histoview.study.case import Case


def seen_of(cases: Iterable[Case], inherited: Sequence[Seen] = ()) -> tuple[Seen, ...]:
    """What a model records when it has learnt from `cases`, starting from an encoder that had seen `inherited`."""
    return *inherited, Seen.of(identity for case in cases for identity in _identities(case))


def slides_seen(model: ModelFile, cases: Iterable[Case]) -> list[str]:
    """Those of `cases` whose slide or patient shaped the model or its encoder."""
    return seen_among(model.card(Card).seen, cases)


def seen_among(seen: Sequence[Seen], cases: Iterable[Case]) -> list[str]:
    return [case.name for case in cases if any(s.holds(each) for each in _identities(case) for s in seen)]


def _identities(case: Case) -> list[str]:
    there = case.record.path and case.record.path.exists()
    slides = {case.record.identity, slide_identity(case.path) if there else None}
    patients = [f"patient {case.record.person}"] if case.record.patient else []
    return [*(f"slide {identity}" for identity in slides if identity), *patients]
