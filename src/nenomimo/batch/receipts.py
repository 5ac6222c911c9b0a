"""What was made for each scan, and from what. They let a run resume, and protect edited labels."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from nenomimo.io.atomic import replacing

FOLDER = ".nenomimo"


@dataclass(frozen=True)
class Receipt:
    """One scan's outcome."""

    scan: str
    labels: str  # within the output folder
    error: str = ""
    made_from: str = ""  # a digest of the inputs and the settings
    digests: list[str] = field(default_factory=list)  # of the labels, then of those they replace
    row: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    reused: bool = False

    @classmethod
    def all_in(cls, folder: Path) -> Iterator["Receipt"]:
        """Those of earlier runs."""
        return filter(None, map(cls.load, sorted((folder / FOLDER).glob("scan-*.json"))))

    @classmethod
    def load(cls, path: Path) -> "Receipt | None":
        """None if there is none that can be read."""
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads(path.read_bytes()))
        return None

    def save(self, folder: Path) -> None:
        """Keep it in an output folder."""
        with replacing(kept_file(folder, self.labels, ".json")) as draft:
            draft.write_text(json.dumps(asdict(self)), "ascii")


def kept_file(folder: Path, labels: str, suffix: str) -> Path:
    """Where the receipt or a picture for some labels is kept."""
    return (
        folder
        / FOLDER
        / f"scan-{hashlib.sha256(labels.encode(errors='replace')).hexdigest()[:20]}{suffix}"
    )


def digest(path: Path) -> str:
    """Of a file's content, or of all the files under a folder."""
    if path.is_dir():
        parts = sorted(digest(file) for file in path.rglob("*") if file.is_file())
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
