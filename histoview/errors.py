"""The errors that users are meant to read."""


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
