"""Tables and settings files."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

from nenomimo.core.errors import InputError
from nenomimo.core.record import Record
from nenomimo.core.settings import Settings
from nenomimo.io.atomic import PathLike, expanded, replacing
from nenomimo.io.formats import format_of

_LARGEST = 1 << 20  # bytes in a settings file


def write_table(
    path: PathLike, columns: Mapping[str, Sequence[Any]], *, tabs: bool = False
) -> None:
    """Write columns of equal length as CSV, or with tabs as BIDS wants them."""
    text = io.StringIO()
    rows = [columns.keys(), *zip(*columns.values(), strict=True)]
    writer = csv.writer(text, delimiter="\t", lineterminator="\n") if tabs else csv.writer(text)
    writer.writerows([_cell(value) for value in row] for row in rows)
    # Excel needs the mark to read accents, and other readers are better off without it.
    encoding = "utf-8" if tabs or text.getvalue().isascii() else "utf-8-sig"
    with replacing(expanded(path)) as draft:
        draft.write_text(text.getvalue(), encoding, "backslashreplace", newline="")


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run such text as a formula
        return (
            "'" + value
            if value.lstrip().startswith(tuple("=+-@")) or value[:1] in ("\t", "\r")
            else value
        )
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.8g}"
    return value


def save_settings(path: PathLike, settings: Settings | Record) -> None:
    """Write settings as JSON.

    Parameters
    ----------
    path : str or path-like
        The file.
    settings : Settings or Record
        A record has the names of the classes too.
    """
    record = settings if isinstance(settings, Record) else Record(settings)
    with replacing(expanded(path)) as draft:
        draft.write_text(record.to_json(indent=2) + "\n", "ascii")


def load_record(path: PathLike) -> Record:
    """Read a settings file, or the record in labels that were saved with one."""
    path = expanded(path)
    if path.suffix.lower() != ".json" and format_of(path):
        from nenomimo.io.files import read  # it loads numba, which a settings file does not need

        record = read(path).record
        if record is None or record.settings is None:
            raise InputError(f"{path.name} holds no settings.")
        return record
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError("it is over 1 MB, too large to be a settings file.")
        return Record.from_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def load_settings(path: PathLike) -> Settings:
    """Read settings.

    Parameters
    ----------
    path : str or path-like
        A settings file, or labels that were saved with their settings.

    Returns
    -------
    Settings
        Whatever the file leaves out has its default.
    """
    return load_record(path).settings or Settings()
