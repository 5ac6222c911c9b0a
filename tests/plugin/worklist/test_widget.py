import gc
import weakref

import napari
import numpy as np
import pytest
from helpers import dice, head
from mouse import drag, key
from napari.layers import Labels
from qtpy.QtCore import Qt

import nenomimo
from nenomimo.cli import main
from nenomimo.plugin.annotate import arrange


@pytest.fixture
def docks(viewer, patients, qtbot):
    made = arrange(viewer)
    made["Worklist"].open(patients)
    settle(qtbot, made)
    return made


def settle(qtbot, docks):
    qtbot.waitUntil(lambda: not any(x.runner.busy for x in docks.values()), timeout=120_000)


def click_row(qtbot, cases, row):
    place = cases.table.visualRect(cases.table.model().index(row, 0)).center()
    qtbot.mouseClick(cases.table.viewport(), Qt.MouseButton.LeftButton, pos=place)


def test_a_folder_by_keyboard_alone(viewer, docks, qtbot, patients):
    cases, gone = docks["Worklist"], []
    docks["Extract ROI"].scheme.preset.value = "BraTS"
    for name, last in zip("ABC", ("Shift+N", "Shift+G", "Shift+N"), strict=True):
        assert cases.bearings.caption.startswith(f"{name} ")
        assert docks["Extract ROI"].image.value.name == "flair"
        gone.append(weakref.ref(viewer.layers["flair"].data))
        for text in ("Shift+F", last, last):  # the second press comes too soon to count
            key(viewer, text)
        settle(qtbot, docks)
    assert "2 of 3 done, 1 flagged" in cases.runner.status
    for seed, name in enumerate("ABC"):
        saved = nenomimo.read(patients.parent / f"scans-labels/{name}_seg.nii.gz")
        assert dice(saved.data == 2, head(tumour=True, seed=seed).tumour) > 0.8
        assert saved.legend.names()[2] == "oedema"
    assert not cases.desk.ledger.unsaved
    gc.collect()
    assert [each() is None for each in gone] == [True, True, False]


def test_a_case_that_cannot_be_read_is_passed_and_flagged(viewer, docks, qtbot, patients):
    cases = docks["Worklist"]
    (patients / "C/flair.nii").write_bytes(b"cut")
    cases.comment.value = "moved"
    click_row(qtbot, cases, 2)
    settle(qtbot, docks)
    assert ("flair.nii" in cases.runner.status, len(viewer.layers)) == (True, 0)
    key(viewer, "Shift+N")
    settle(qtbot, docks)
    assert cases.worklist.table["status"] == ["to do", "to do", "flagged"]
    assert cases.comment.value == "moved"


def test_a_random_walk_mixes_and_loses_nothing(viewer, docks, qtbot, answer):
    """Each case is only ever given its own label, so any other in it has crossed."""
    roi, cases, rng = docks["Extract ROI"], docks["Worklist"], np.random.default_rng(0)
    own, saved, counts = {"A": 1, "B": 2, "C": 3}, {}, dict.fromkeys("ABC", 0)
    keys = ["Shift+F", "Shift+Return", "Shift+Z", "Shift+C", "Shift+H", "Shift+S", "Shift+N"]

    def gesture(tool, length):
        roi.use(tool)
        start = rng.integers((12, 18, 12), (28, 36, 32))
        drag(viewer, roi.image.value, *(start + np.array([0, 4, 5]) * n for n in range(length)))

    for _ in range(200):
        case, action = roi.case and roi.case.name, rng.integers(14)
        opened, layer = cases.opened, cases.layer
        if case is None or action == 0:
            click_row(qtbot, cases, rng.integers(3))
        elif action == 1 and rng.random() < 0.4:
            viewer.layers.remove(viewer.layers[rng.integers(len(viewer.layers))])
            qtbot.wait(5)
            while roi.guard.questions:
                answer(roi, rng.choice(["Bring it back", "Discard"]))
        elif cases.layer in viewer.layers:
            roi.target.layer.value = cases.layer
            key(viewer, str(own[case]))
            if action < 7:
                gesture(
                    rng.choice(["Inside", "Outside", "Box", "Brush", "Brush"]), rng.integers(1, 3)
                )
            else:
                key(viewer, keys[action - 7])
        settle(qtbot, docks)
        for each in viewer.layers:
            if isinstance(each, Labels) and not each.name.startswith("outline"):
                assert {*np.unique(each.data)} <= {0, own[roi.desk.case_of(each).name]}
        if opened and opened.digest and layer is not None and not roi.desk.ledger.is_unsaved(layer):
            saved[opened.files.name] = layer.data.copy()
        if cases.opened is not opened and cases.opened and cases.opened.files.name in saved:
            counts[cases.opened.files.name] += 1
            np.testing.assert_array_equal(cases.layer.data, saved[cases.opened.files.name])
    assert min(counts.values()) > 0
    assert any(labels.any() for labels in saved.values())


def test_the_demo_shows_a_result(monkeypatch, qtbot):
    monkeypatch.setattr(napari, "run", lambda: None)
    assert main(["demo"]) == 0
    viewer = napari.current_viewer()
    qtbot.waitUntil(
        lambda: "labels" in viewer.layers and bool(viewer.layers["labels"].data.any()),
        timeout=120_000,
    )
    assert (
        dice(viewer.layers["labels"].data > 0, nenomimo.phantom(tumour=True, seed=1).tumour) > 0.9
    )
    viewer.close()
