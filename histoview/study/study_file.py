"""Reading `study.toml`, of this format or an earlier one."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from histoview.errors import HistoviewError
from histoview.study.moves import followed
from histoview.study.names import is_camelyon16
from histoview.study.settings import FORMAT, Settings

FILE = "study.toml"
Model = TypeVar("Model", bound=BaseModel)


def is_study(folder: Path) -> bool:
    return (folder / FILE).is_file()


def validated(kind: type[Model], fields: Mapping[str, Any], source: str = "That cannot be used") -> Model:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        reason = first["msg"].removeprefix("Value error, ")
        raise HistoviewError(f"{source}: {place}{': ' if place else ''}{reason}.") from error


def read_settings(folder: Path) -> Settings:
    if not is_study(folder):
        raise HistoviewError(f"{folder} is not a study: it has no {FILE}. Make one with `histoview init`.")
    try:
        fields = tomllib.loads((folder / FILE).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise HistoviewError(f"Could not read {folder / FILE}: {error}.") from error
    if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
        raise HistoviewError(
            f"{folder} is in study format {fields['format']}, and this histoview reads format {FORMAT}. "
            "Update histoview to open it."
        )
    return followed(_migrated(validated(Settings, fields, f"Could not read {folder / FILE}")), folder)


def _migrated(settings: Settings) -> Settings:
    """Format 1 has no image identities either. `init --update` adds those, since it takes reading the slides."""
    if settings.format == FORMAT:
        return settings
    camelyon16 = is_camelyon16({record.name: record.path for record in settings.slides})
    return settings.model_copy(update={"format": FORMAT, "camelyon16": camelyon16})
