"""Undo and redo, for whatever is edited by replacing one frozen state with another."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

State = TypeVar("State")


class History(ABC, Generic[State]):
    def __init__(self) -> None:
        self._past: list[State] = []
        self._future: list[State] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> None:
        self._travel(self._past, self._future)

    def redo(self) -> None:
        self._travel(self._future, self._past)

    def _record(self, state: State) -> None:
        """`state` is about to be replaced by an edit."""
        self._past.append(state)
        self._future.clear()

    @abstractmethod
    def _travel(self, source: list[State], destination: list[State]) -> None:
        """Put the present state on `destination` and take up the last of `source`, if there is one."""
