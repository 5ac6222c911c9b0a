"""The user's own folder, for what belongs beside no scan."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path


def state_folder(name: str) -> Path:
    """A folder in it that only the user can read, if that can be made."""
    top = user_state_path("nenomimo", appauthor=False)
    with suppress(OSError):
        top.mkdir(0o700, parents=True, exist_ok=True)
    return top / name
