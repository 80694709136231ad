"""What a model records of the slides that it learnt from, and what is kept out of it: who the patients were.

IDs are short enough to be counted through, so no hash of one is safe in a file that is passed on. They go in a
*patient register*, in the study and in the user's own folder, which the model names by a key.
"""

import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from histoview.errors import HistoviewError
from histoview.files import fingerprint, user_folder, write_text
from histoview.slides.perceptual import PATTERN


class SaltedHashes(BaseModel):
    """Hashes of texts such as `patient p01` and `slide DIGEST`. A page of a patient register is one of these."""

    salt: str
    hashes: frozenset[str]

    @classmethod
    def of(cls, salt: str, texts: Iterable[str]) -> "SaltedHashes":
        return cls(salt=salt, hashes=frozenset(fingerprint(salt, text) for text in texts))

    def holds(self, text: str) -> bool:
        return fingerprint(self.salt, text) in self.hashes


class Seen(BaseModel):
    """The images of one training."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    key: str = Field(default="", pattern=r"^[0-9a-f]*$")
    """Names its patients in a register. Nothing about them goes into it."""
    exact: tuple[str, ...] = ()
    """The identities of its slides' files and images."""
    perceptual: tuple[Annotated[str, Field(pattern=PATTERN)], ...] = ()
    salt: str = Field(default="", exclude=True)
    hashes: tuple[str, ...] = Field(default=(), exclude=True)
    """Model format 1's hashes, of slides and patients alike. They are read, and never written."""

    @classmethod
    def of(cls, exact: Iterable[str], perceptual: Iterable[str]) -> "Seen":
        identities = tuple(sorted(set(exact)))
        return cls(key=fingerprint("seen", identities), exact=identities, perceptual=tuple(sorted(set(perceptual))))

    def passed_on(self, study: Path | None = None) -> "Seen":
        """As another file may hold it. Format 1's hashes go into the registers, under a random key."""
        if self.key:
            return self
        note = user_folder("data") / "patients" / f"{fingerprint(self.salt)}.key"
        if not note.exists():
            write_text(note, uuid.uuid4().hex)
        seen = Seen(key=note.read_text("ascii"))
        seen.register(SaltedHashes(salt=self.salt, hashes=frozenset(self.hashes)), study)
        return seen

    def register(self, patients: SaltedHashes, study: Path | None) -> None:
        """Each study has a page of its own, since two may know the same images under other IDs."""
        for folder in self._registers(study if study and os.access(study, os.W_OK) else None):
            write_text(folder / f"{fingerprint(str(study))}.json", patients.model_dump_json())

    def pages(self, study: Path | None) -> Sequence[SaltedHashes]:
        """All that is known here of its patients."""
        if not self.key:
            return [SaltedHashes(salt=self.salt, hashes=frozenset(self.hashes))]
        return [_read_page(path) for folder in self._registers(study) for path in folder.glob("*.json")]

    def _registers(self, study: Path | None) -> list[Path]:
        return [home / "patients" / self.key for home in (user_folder("data"), study) if home]


def _read_page(path: Path) -> SaltedHashes:
    try:
        return SaltedHashes.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise HistoviewError(f"{path}, a list of a model's patients, cannot be read. Restore or delete it.") from error
