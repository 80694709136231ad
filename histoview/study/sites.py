"""Telling anatomic sites from hospitals, which tables also head `site`."""

import re
from collections.abc import Sequence

from histoview.study.settings import SlideRecord

_TCGA_SOURCE_SITE = re.compile(r"TCGA-(\w{2})-", re.IGNORECASE)
_HOSPITAL = re.compile(
    r"h[oô]s?pital|ospedale|[ck]lini[ckq]|krankenhaus|ziekenhuis|infirmary|universit|institut|college|medical"
    r"|cent(er|re)(?![a-z])|(?<![a-z])lab(oratory)?(?![a-z])|umc\b|^site[\W_]*\w{1,2}$|^\d+$",
    re.IGNORECASE,
)


def has_hospitals(records: Sequence[SlideRecord]) -> bool:
    """Whether the slides' sites say where they were collected: half or more are a hospital's name or code."""
    placed = [record for record in records if record.site]
    return bool(placed) and 2 * sum(map(_is_hospital, placed)) >= len(placed)


def anatomic_sites(records: Sequence[SlideRecord]) -> dict[str, str]:
    """By slide, for those that have one."""
    return {} if has_hospitals(records) else {record.name: record.site for record in records if record.site}


def diagnosis_groups(records: Sequence[SlideRecord]) -> dict[str, str]:
    """By slide, for vertical classification: its `group`, else its anatomic site."""
    return anatomic_sites(records) | {record.name: record.group for record in records if record.group}


def _is_hospital(record: SlideRecord) -> bool:
    site = record.site or ""
    barcode = _TCGA_SOURCE_SITE.match(record.name) or _TCGA_SOURCE_SITE.match(record.patient or "")
    return bool(_HOSPITAL.search(site) or (barcode and barcode[1].casefold() == site.casefold().removeprefix("tcga-")))
