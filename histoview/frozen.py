"""The base of settings and cards."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Base of settings and cards: immutable, finite, and with no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
