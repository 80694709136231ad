"""The errors that users are meant to read."""

from collections.abc import Sequence

_FAULTS_SHOWN = 8


class HistoviewError(Exception):
    """A fault in the input or the surroundings. Its text is a sentence that names the thing and the cause."""


class SlideError(HistoviewError):
    """One slide cannot be used. A batch records `status` for it and goes on."""

    status = "unreadable"


class MissingSlideError(SlideError):
    status = "missing"


class NoResolutionError(SlideError):
    status = "no resolution"


class NoTissueError(SlideError):
    status = "no tissue"


class Cancelled(Exception):
    """Raised inside a step when the user has asked it to stop."""


def first_faults(faults: Sequence[str], separator: str = "\n") -> str:
    """As many as someone would read, and how many are left."""
    more = [f"and {len(faults) - _FAULTS_SHOWN:,} more such faults"] if faults[_FAULTS_SHOWN:] else []
    return separator.join([*faults[:_FAULTS_SHOWN], *more])
