"""Whose each output is, and what it was made from. They let a run resume, and protect labels."""

import ast
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from nenomimo.io.atomic import DRAFT, replacing
from nenomimo.io.formats import companions

FOLDER, SUPERSEDED = ".nenomimo", "superseded"
FORMAT = 2


@dataclass(frozen=True)
class Receipt:
    """One scan's outcome. Until there is one, it is the scan's claim to a name."""

    scan: str
    labels: str  # within the output folder
    error: str = ""
    task: list[Any] = field(default_factory=list)  # whether it is an outline, channel, series
    contents: list[str] = field(default_factory=list)  # digests of the scan, contrasts and mask
    settings: dict[str, Any] = field(default_factory=dict)  # the record, and how many contrasts
    version: str = ""
    digests: list[str] = field(default_factory=list)  # of the labels, then of those they replace
    row: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # which are no reason to doubt it
    superseded: str = ""  # where this run put the labels of the scan that was at this path
    reused: bool = False
    passed_over: bool = False  # the file holds labels, and is no scan
    format: int = FORMAT

    @classmethod
    def all_in(cls, folder: Path) -> Iterator[Receipt]:
        """Those of earlier runs, and of any that are under way."""
        return filter(None, map(cls.load, sorted((folder / FOLDER).glob("scan-*.json"))))

    @classmethod
    def load(cls, path: Path) -> Receipt | None:
        """None if there is none that can be read."""
        with suppress(OSError, ValueError, TypeError, SyntaxError, KeyError):
            values = json.loads(path.read_bytes())
            return cls(**(values if "format" in values else _from_format_1(values)))
        return None

    def save(self, folder: Path) -> None:
        """Keep it in an output folder."""
        with replacing(kept_file(folder, self.labels, ".json")) as draft:
            draft.write_text(json.dumps(asdict(self)), "ascii")

    def claim(self, folder: Path) -> bool:
        """Keep it only if the name has none yet. Of two runs that try at once, one succeeds."""
        with suppress(FileExistsError):
            with kept_file(folder, self.labels, ".json").open("x", encoding="ascii") as file:
                json.dump(asdict(self), file)
            return True
        return False

    def is_from(self, contents: list[str]) -> bool:
        """Whether the labels were made from a scan with these contents."""
        return self.contents[: len(contents)] == contents


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    record, roi, channel, series, contrasts, contents = ast.literal_eval(values.pop("made_from"))
    settings = json.loads(record) | {"contrasts": contrasts}
    version = settings.pop("version")
    described = {"task": [roi, channel, series], "contents": contents, "settings": settings}
    return values | described | {"version": version, "format": 1}


def kept_file(folder: Path, labels: str, suffix: str) -> Path:
    """Where the receipt or a picture for some labels is kept."""
    key = hashlib.sha256(labels.encode(errors="surrogatepass")).hexdigest()
    return folder / FOLDER / f"scan-{key[:20]}{suffix}"


def refile(folder: Path) -> None:
    """Format 1 filed names that are not Unicode under a key that several of them could share."""
    for path in (folder / FOLDER).glob("scan-*.json"):
        if (receipt := Receipt.load(path)) and path != kept_file(folder, receipt.labels, ".json"):
            for file in [*path.parent.glob(f"{path.stem}.*")]:
                file.replace(kept_file(folder, receipt.labels, file.suffix))


def contents_of(path: Path) -> list[str]:
    """The digests of the files that hold one image."""
    return [digest(file) for file in (path, *companions(path))]


def digest(path: Path) -> str:
    """Of a file's content, or of all the files under a folder. Empty if there is neither."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if not _is_ours(file.relative_to(path)))
        parts = sorted(digest(file) for file in files if file.is_file())
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    with suppress(FileNotFoundError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _is_ours(path: Path) -> bool:
    return any(part == FOLDER or part.startswith(DRAFT) for part in path.parts)
