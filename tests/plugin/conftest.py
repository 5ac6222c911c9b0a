import gc

import napari
import pytest
from helpers import save_patients
from qtpy.QtWidgets import QFileDialog

import nenomimo


@pytest.fixture
def viewer(qtbot):
    gc.collect()
    gc.freeze()  # napari collects whenever a layer goes, and need not search what is older than it
    made = napari.Viewer()
    made.window.resize(1366, 768)
    yield made
    made.close()


@pytest.fixture
def dock(viewer):
    return lambda name: viewer.window.add_plugin_dock_widget("napari-nenomimo", name)[1]


@pytest.fixture
def wait(qtbot):
    """Wait for a widget's work to end, and return what it then says."""

    def until_idle(widget):
        qtbot.waitUntil(lambda: not widget.runner.busy, timeout=120_000)
        return widget.runner.status

    return until_idle


@pytest.fixture
def open_scan(viewer):
    return lambda path: viewer.open(path, plugin="napari-nenomimo")[0]


@pytest.fixture
def widget(dock):
    return dock("Segment")


@pytest.fixture
def run(widget, wait):
    def press(**settings):
        widget.form.settings = nenomimo.Settings(**{"model": "gmm", "k": 3} | settings)
        widget.run_button.native.click()
        return wait(widget)

    return press


@pytest.fixture
def choose(monkeypatch):
    def answer(path):
        monkeypatch.setattr(QFileDialog, "exec", lambda _: 1)
        monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _: [str(path)])
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
        return path

    return answer


@pytest.fixture
def patients(tmp_path):
    return save_patients(tmp_path / "scans")


@pytest.fixture
def answer(qtbot):
    """Press a button of the question that a dock's window is asking, and return its text."""

    def press(widget, name):
        qtbot.waitUntil(lambda: bool(widget.guard.questions))
        box = widget.guard.questions[0]
        text = box.text()
        next(
            x for x in box.buttons() if name in x.text() or box.standardButton(x).name == name
        ).click()
        return text

    return press
