"""What a model records of the slides that it learnt from."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from histoview.files import fingerprint


class Seen(BaseModel):
    """Salted hashes of the slides and patients that shaped a model, to recognise them without naming them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    salt: str
    hashes: tuple[str, ...]

    @classmethod
    def of(cls, identities: Iterable[str]) -> "Seen":
        ordered = sorted(set(identities))
        salt = fingerprint("salt", ordered)
        return cls(salt=salt, hashes=tuple(sorted(fingerprint(salt, identity) for identity in ordered)))

    def holds(self, identity: str) -> bool:
        return fingerprint(self.salt, identity) in self.hashes
