"""What `predict` was asked to do, as each kind of model gets it."""

from dataclasses import dataclass

from histoview.encoders.compute import DEFAULT, Compute
from histoview.models.model_file import ModelFile


@dataclass(frozen=True)
class Request:
    model: ModelFile
    compute: Compute = DEFAULT
    group: str | None = None
    """For a classifier: choose among this group's diagnoses only."""
    each_expert: bool = False
    """For a detector: also make each expert's own map. The probabilities are the same either way."""
    sensitivity: float | None = None
    """For a detector: flag as many as this share of its validation slides with tumour would need."""
    first: tuple[float, float] | None = None
    """Work outwards from this point, so that the part of a heatmap in view comes first."""
