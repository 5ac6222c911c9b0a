"""What a user should know about a result: a sentence for people, and a kind for programs."""

from enum import StrEnum, auto
from typing import Any, Self


class Kind(StrEnum):
    """What a note is about."""

    STRIPPED = auto()
    UNSURE_BRAIN = auto()
    PLACED = auto()
    ALIGNED = auto()
    UNCOVERED = auto()
    UNCALIBRATED = auto()
    NOT_CONVERGED = auto()
    EMPTY_CLASS = auto()
    NEAR_TIE = auto()
    FAILED_PARTS = auto()
    K_VARIES = auto()
    NOTHING_FOUND = auto()
    EMPTY_REGION = auto()
    UNENHANCED = auto()
    TOO_MANY = auto()


_HARMLESS = {Kind.STRIPPED, Kind.PLACED, Kind.ALIGNED, Kind.UNCALIBRATED}


class Note(str):
    """A sentence with a `kind`."""

    kind: Kind

    def __new__(cls, kind: Kind, sentence: str) -> Self:
        note = super().__new__(cls, sentence)
        note.kind = kind
        return note

    def __getnewargs__(self) -> Any:
        return self.kind, str(self)

    @property
    def doubtful(self) -> bool:
        """Whether it is a reason to check the result."""
        return self.kind not in _HARMLESS
