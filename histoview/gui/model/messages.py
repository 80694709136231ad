"""The one way to tell the user something: a plain sentence, with any details kept aside."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from psygnal import EmitLoopError, Signal

from histoview.errors import Cancelled, HistoviewError


@dataclass(frozen=True)
class Message:
    """`offer` is a button's text and what it does. A message `about_slide` goes when the slide does."""

    text: str
    is_error: bool = False
    details: str = ""
    offer: tuple[str, Callable[[], object]] | None = None
    about_slide: bool = False


class LogHandler(logging.Handler):
    """Hands on what is logged as an error message, on whichever thread that happens."""

    def __init__(self, pass_on: Callable[[Message], object]) -> None:
        super().__init__(logging.WARNING)
        self._pass_on = pass_on

    def emit(self, record: logging.LogRecord) -> None:
        self._pass_on(Message(record.getMessage(), is_error=True))


class Messages:
    """`withdrawn` gives the text of a message that no longer holds."""

    posted = Signal(Message)
    withdrawn = Signal(str)

    def tell(
        self, text: str, offer: tuple[str, Callable[[], object]] | None = None, *, about_slide: bool = False
    ) -> None:
        self.posted.emit(Message(text, offer=offer, about_slide=about_slide))

    def error(self, error: BaseException, *, about_slide: bool = False) -> None:
        while isinstance(error, EmitLoopError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, Cancelled):
            return
        text = str(error) if isinstance(error, HistoviewError) else f"Something unexpected went wrong: {error!r}"
        details = getattr(error, "details", "") or "".join(traceback.format_exception(error))
        self.posted.emit(Message(text, is_error=True, details=details, about_slide=about_slide))
