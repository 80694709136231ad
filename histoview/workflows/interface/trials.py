"""Models tried on slides that they never saw, and their scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from histoview.jobs.batch import Problem
from histoview.metrics.outcomes import Outcome
from histoview.metrics.scores import BaseScores
from histoview.models.model_file import ModelFile
from histoview.workflows.interface.results import Summary

ScoresType = TypeVar("ScoresType", bound=BaseScores)


@dataclass(frozen=True)
class Trial:
    """One model on slides that it never saw. `results` is the folder that `predict` wrote."""

    model: ModelFile
    results: Path
    summaries: tuple[Summary, ...]
    outcomes: tuple[Outcome, ...]
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Evaluation(Generic[ScoresType]):
    """The `scores` of one trial, or of several folds pooled, and the folder that they were written in."""

    out: Path
    trials: tuple[Trial, ...]
    scores: ScoresType

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(problem for trial in self.trials for problem in trial.problems)

    @cached_property
    def folds(self) -> list[dict[str, float | None]]:
        """Each fold's own figures; none for a single model."""
        trials = self.trials if len(self.trials) > 1 else ()
        return [replace(self.scores, outcomes=trial.outcomes, rounds=0).values() for trial in trials]

    def as_json(self) -> dict[str, Any]:
        return self.scores.as_json() | ({"folds": self.folds} if self.folds else {})
