"""How a result was made and what its classes are called: the text of settings files too."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from nenomimo.core.errors import InputError
from nenomimo.core.settings import SPECS, Settings

FORMAT = 1
FRAMES = "frame"


@cache
def _our_version() -> str:
    from importlib.metadata import version  # slow to import, and --help does not need it

    return version("napari-nenomimo")


@dataclass(frozen=True)
class Record:
    """What is saved beside the voxels of a result."""

    settings: Settings | None = None
    names: dict[int, str] = field(default_factory=dict)
    each: int | str | None = None  # the axis whose slices were fitted one by one, or FRAMES
    version: str = field(default_factory=_our_version)

    def to_json(self, indent: int | None = None) -> str:
        """One flat object, in ASCII."""
        head = {"format": FORMAT, "version": self.version, "each": self.each, "names": self.names}
        return json.dumps(head | (asdict(self.settings) if self.settings else {}), indent=indent)

    @classmethod
    def from_json(cls, text: str | bytes) -> Record:
        """The reverse of `to_json`. Whatever is left out takes its default."""
        try:
            values = json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise InputError(f"it is not valid JSON: {error}.") from None
        except UnicodeDecodeError, RecursionError:
            raise InputError("it is not JSON text in Unicode: save it as UTF-8.") from None
        if not isinstance(values, dict):
            raise InputError('it must hold one object, as in {"model": "wscfmm", "k": 3}.')
        if (number := values.pop("format", FORMAT)) != FORMAT:
            raise InputError(f"its format is {number!r}, not {FORMAT}: is it from a newer version?")
        names, each, made_by = (values.pop(key, None) for key in ("names", "each", "version"))
        if each not in (None, 0, 1, 2, FRAMES) or isinstance(each, bool | float):
            raise InputError(f'each must be 0, 1, 2 or "{FRAMES}", not {each!r}.')
        settings = Settings.of(**values) if values else None
        return cls(settings, _names(names or {}), each, str(made_by or ""))

    @classmethod
    def stored(cls, text: str | bytes | None) -> Record | None:
        """The record in a file's header. Text that is not one must not keep the file shut."""
        try:
            whole = json.loads(text or "")
            known = {key: whole[key] for key in ("format", "version", "each", "names")}
            return cls.from_json(json.dumps(known | {k: whole[k] for k in SPECS if k in whole}))
        except ValueError, KeyError, TypeError:
            return None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(f"{repeated} is given twice.")
    return dict(pairs)


def _names(given: Any) -> dict[int, str]:
    if isinstance(given, dict) and all(
        k.isdecimal() and isinstance(v, str) for k, v in given.items()
    ):
        return {int(label): name for label, name in given.items()}
    raise InputError('names must give text for labels, as in {"1": "CSF"}.')
