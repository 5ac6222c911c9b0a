"""Load the Qt test tools. Where Qt cannot run, leave out the viewer tests, but never in CI."""

import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from dask.base import named_schedulers


def _obstacle() -> str | None:
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError as error:
        return f"Qt cannot load ({error})"
    if sys.platform == "linux" and not (shutil.which("Xvfb") or os.environ.get("DISPLAY")):
        return "there is no display and no Xvfb"
    return None


OBSTACLE = _obstacle()
if OBSTACLE and os.environ.get("CI"):
    raise pytest.UsageError(f"CI must run the viewer tests, but {OBSTACLE}.")
pytest_plugins = [] if OBSTACLE else ["pytestqt.plugin"]
collect_ignore = ["tests/plugin"] if OBSTACLE else []

_SETTINGS = tempfile.TemporaryDirectory()  # keep the user's own napari preferences out of it
os.environ["NAPARI_CONFIG"] = str(Path(_SETTINGS.name, "settings.yaml"))
gc.set_threshold(100_000)  # napari makes objects by the million, and few of them are garbage


@pytest.fixture(autouse=True)
def own_state(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Keep recovery files out of the user's own folder, and one test's from the next."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setattr("nenomimo.annotate.state.user_state_path", lambda *_, **__: folder)
    return folder


@pytest.fixture
def no_workers(monkeypatch: pytest.MonkeyPatch) -> None:
    """Run a batch in the test's own process, as each worker takes seconds to start."""
    monkeypatch.setitem(named_schedulers, "processes", named_schedulers["synchronous"])


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if OBSTACLE:
        terminalreporter.line(f"The viewer tests were left out: {OBSTACLE}.", yellow=True)
        terminalreporter.line("On Debian or Ubuntu: sudo bash .ci/system-packages")
