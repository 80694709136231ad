"""Writing files so that a crash leaves the old one or the new one, and telling when inputs changed."""

import csv
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from histoview.errors import HistoviewError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def user_folder(kind: str) -> Path:
    """The user's `cache`, `data` or `config` folder. HISTOVIEW_HOME moves all three under one folder."""
    home = os.environ.get("HISTOVIEW_HOME")
    if home:
        return Path(home) / kind
    return getattr(platformdirs.PlatformDirs("histoview", appauthor=False), f"user_{kind}_path")


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path to write to. It becomes `path` only if the block finishes.

    `durable` also waits for the disk, so that the file survives a power cut.
    """
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if durable:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise HistoviewError(f"Could not write {path}: {cause}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def as_text_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text_cell, header))
        writer.writerows(map(as_text_cell, row) for row in rows)


def fingerprint(*parts: object) -> str:
    """A short digest of settings and inputs. What JSON cannot hold counts by its `repr`: pass no arrays."""
    text = json.dumps(parts, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
