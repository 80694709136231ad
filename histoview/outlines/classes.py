"""What an outline's class means: tumour, benign (which cuts tumour out), or nothing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Literal

from histoview.errors import HistoviewError

Role = Literal["tumor", "benign", "ignore"]

NO_MAPPING: Mapping[str, Role] = MappingProxyType({})
CUT_OUT = "Exclusion"
"""The class under which cut-outs are written, so that no other program takes them for tumour."""
UNGROUPED = "None"
"""ASAP's word for an outline in no group."""

_CAMELYON_GROUPS: dict[str, Role] = {"_0": "tumor", "_1": "tumor", "_2": "benign"}
_TUMOR = (
    r"tumou?r(s|al|ous)?|cancer(ous)?|malignan(t|cy)|(adeno)?carcinoma|(micro|macro)?metasta(sis|ses|tic)"
    r"|mets?"
)
_PART = r"(areas?|regions?|tissue|cells?)?"
_SPELLINGS: dict[Role, re.Pattern[str]] = {
    "tumor": re.compile(rf"((invasive)?({_TUMOR})|positive){_PART}"),
    "benign": re.compile(
        rf"((non|not|no)({_TUMOR})|tumou?rfree|normal|benign|healthy|negative"
        rf"|exclu(de|ded|sions?)|cutouts?|holes?){_PART}"
    ),
}


class UnknownClassError(HistoviewError):
    """The user must give these outline classes, or slide labels, a role. Unclassified outlines have an empty class."""

    def __init__(self, classes: Iterable[str], fix: str = "Say whether each is tumor, benign or ignore.") -> None:
        self.classes = tuple(sorted(set(classes)))
        super().__init__(self.classes, fix)

    def __str__(self) -> str:
        listed = ", ".join(f"'{kind}'" if kind else "(no class)" for kind in self.classes)
        return f"It is not known whether these mean tumour: {listed}. {self.args[1]}"


def folded(text: str) -> str:
    """Text without its case and its stray spaces, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def role_of(kind: str, mapping: Mapping[str, Role] = NO_MAPPING) -> Role | None:
    """The role that the user's `mapping` gives a class, else its usual one, else None."""
    if kind in mapping:
        return mapping[kind]
    kind = folded(kind)
    for mapped, role in mapping.items():
        if folded(mapped) == kind:
            return role
    # A sign or a question mark at either end changes the meaning ("tumour-", "tumour?"), so it stays.
    word = re.sub(r"(?<=\w)[ _.-]+(?=\w)", "", kind)
    usual = (role for role, spelling in _SPELLINGS.items() if spelling.fullmatch(word))
    return _CAMELYON_GROUPS.get(kind) or next(usual, None)
