"""Label schemes as ITK-SNAP's label descriptions, Slicer's colour tables and BIDS's dseg.tsv."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from PIL import ImageColor

from nenomimo.core.errors import InputError
from nenomimo.core.image.legend import Colour
from nenomimo.core.image.scheme import Entry, Scheme, usual_entry
from nenomimo.io.atomic import PathLike, expanded, replacing
from nenomimo.io.text import write_table

SUFFIXES = ("label", "txt", "ctbl", "tsv", "csv")
_LARGEST = 1 << 20  # bytes
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# ITK-SNAP: label, red, green, blue, opacity, two switches, and a name in quotes.
_SNAP = re.compile(r'(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s+[\d.,]+\s+[01]\s+[01]\s+"(.*)"')
_SLICER = re.compile(r"(\d+)\s+(\S.*?)\s+(\d+)\s+(\d+)\s+(\d+)\s+\d+")  # name, RGBA
_NESTS = re.compile(r"#\s*label\s+(\d+)\s+lies\s+inside\s+label\s+(\d+)", re.IGNORECASE)
_NUMBERS = ("index", "labelvalue")  # what BIDS, and Slicer's newer tables, call that column


def load_scheme(path: PathLike) -> Scheme:
    """Read a label scheme. The kind of file is told from its content.

    Parameters
    ----------
    path : str or path-like
        ITK-SNAP's label descriptions, a colour table of Slicer or FreeSurfer, or a BIDS dseg.tsv.

    Returns
    -------
    Scheme
        Its labels, without the background.
    """
    path = expanded(path)
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError("it is over 1 MB, too large to be a label scheme.")
        if (
            text := from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
        ) is None:
            raise InputError("it is not text: save it as UTF-8.")
        lines = re.split(r"\r\n|\r|\n", str(text).replace("\0", ""))
        top = next((n for n, line in enumerate(lines) if _delimiter(line)), None)
        entries = _listed(lines) if top is None else _tabled(lines, top)
        if not (scheme := Scheme(tuple(entry for entry in entries if entry.label))).entries:
            raise InputError("there are no labels in it.")
        return scheme
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path.name}: {error}") from None


def _delimiter(line: str) -> str | None:
    """Of a table's header. None for any other line."""
    for mark in "\t,;":
        names = [cell.strip(' "').lower() for cell in line.split(mark)]
        if "name" in names and any(number in names for number in _NUMBERS):
            return mark
    return None


@contextmanager
def _line(number: int, expected: str) -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise InputError(f"line {number} should have {expected}.") from None


def _listed(lines: list[str]) -> Iterator[Entry]:
    nests = {int(m[1]): int(m[2]) for line in lines if (m := _NESTS.match(line.strip()))}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        with _line(number, "a label, a name and a colour, as ITK-SNAP or Slicer writes them"):
            if found := _SNAP.fullmatch(line):
                label, *colour, name = found.groups()
            elif found := _SLICER.fullmatch(line):
                label, name, *colour = found.groups()
                name = name.replace("_", " ")  # as Slicer itself reads them
            else:
                raise ValueError
            yield Entry(int(label), name, _colour(colour), nests.get(int(label), 0))


def _tabled(lines: list[str], top: int) -> Iterator[Entry]:
    rows = csv.reader(
        (f"{line}\n" for line in lines[top:]), delimiter=_delimiter(lines[top]) or "\t", strict=True
    )
    names = [cell.strip().lower() for cell in next(rows)]
    for cells in rows:
        row = {
            n: c.strip() for n, c in zip(names, cells, strict=False) if c.strip() not in ("", "n/a")
        }
        if not row or cells[0].startswith("#"):
            continue
        with _line(top + rows.line_num, "a whole number, a name, and a colour such as #ff8000"):
            if any(cells[len(names) :]):
                raise ValueError
            label = _whole(row.get("index") or row.get("labelvalue", ""))
            name = re.sub(
                r"^'(?=\s*[=+@-])", "", " ".join(row.get("name", "").split())
            )  # see `write_table`
            entry = usual_entry(label, name, _whole(row.get("inside", "0")))
            if "color" in row:
                entry = entry._replace(colour=colour_named(row["color"]))
            elif "color_r" in row:
                entry = entry._replace(colour=_colour([row.get(f"color_{c}", "") for c in "rgb"]))
            yield entry


def _whole(text: str) -> int:
    return int(re.sub(r"[.,]0$", "", text))


def _colour(parts: list[str]) -> Colour:
    if not all(0 <= _whole(part) <= 255 for part in parts):
        raise ValueError
    return tuple(_whole(part) / 255 for part in parts)


def colour_named(text: str) -> Colour:
    """From "#ff8000" or "orange". Anything else is a ValueError."""
    return tuple(part / 255 for part in ImageColor.getrgb(text)[:3])


def colour_text(colour: Colour) -> str:
    """As "#ff8000"."""
    return "#" + bytes(_bytes(colour)).hex()


def _bytes(colour: Colour) -> list[int]:
    return [round(255 * part) for part in colour[:3]]


def save_scheme(path: PathLike, scheme: Scheme) -> None:
    """Write a label scheme.

    Parameters
    ----------
    path : str or path-like
        Ending in .label or .txt for ITK-SNAP, .ctbl or .csv for Slicer, or .tsv for BIDS.
    scheme : Scheme
        How its labels nest goes in a comment or a column, which those programs pass over.
    """
    path = expanded(path)
    if (kind := path.suffix.lower()[1:]) not in SUFFIXES:
        raise InputError(f"Cannot write {path.name}: end its name in .{', .'.join(SUFFIXES)}.")
    if kind in ("tsv", "csv"):
        return _save_table(path, scheme, kind)
    text = io.StringIO()
    for entry in scheme.entries:
        print(
            f"# label {entry.label} lies inside label {entry.inside}\n" * bool(entry.inside),
            end="",
            file=text,
        )
    for label, name, colour, _ in (Entry(0, "Clear Label", (0, 0, 0)), *scheme.entries):
        words, shown = name.replace('"', "'").split() or ["label", str(label)], int(label > 0)
        if kind == "ctbl":
            print(label, "_".join(words), *_bytes(colour), 255 * shown, file=text)
        else:
            print(label, *_bytes(colour), shown, shown, shown, f'"{" ".join(words)}"', file=text)
    with replacing(path) as draft:
        draft.write_text(text.getvalue(), "utf-8")
    return None


def _save_table(path: Path, scheme: Scheme, kind: str) -> None:
    labels, names, colours, insides = ([entry[i] for entry in scheme.entries] for i in range(4))
    nests = {"inside": [inside or "n/a" for inside in insides]} if any(insides) else {}
    if kind == "tsv":
        columns: dict[str, list[Any]] = {
            "index": labels,
            "name": names,
            "color": [*map(colour_text, scheme.colours.values())],
        }
        return write_table(path, columns | nests, tabs=True)
    parts = {
        f"Color_{c}": [_bytes(x)[i] for x in scheme.colours.values()] for i, c in enumerate("RGB")
    }
    opaque = {"Color_A": [255] * len(colours)}
    return write_table(path, {"LabelValue": labels, "Name": names} | parts | opaque | nests)
