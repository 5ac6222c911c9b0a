"""Patients opened by hand, one after another, in the Extract ROI dock."""

import numpy as np
import pytest
from helpers import dice, head
from mouse import RIGHT, drag, key
from qtpy.QtWidgets import QFileDialog, QMessageBox
from scipy import ndimage

import nenomimo
from nenomimo.core.image.scheme import PRESETS
from nenomimo.plugin.layers.labels import names_of

A, B = (head(contrast="flair", tumour=True, seed=seed) for seed in (0, 1))
CENTRE = tuple(round(at) for at in ndimage.center_of_mass(A.tumour))


@pytest.fixture
def widget(dock, viewer, open_scan, patients, qtbot):
    made = dock("Extract ROI")
    for name in ("t1ce", "flair"):
        open_scan(patients / f"A/{name}.nii")
    made.image.value = viewer.layers["flair"]
    qtbot.wait(50)
    viewer.reset_view()
    made.give_back_keys()
    return made


@pytest.fixture
def keys(viewer, widget, wait):
    def press(*texts):
        for text in texts:
            key(viewer, text)
        return wait(widget)

    return press


def test_nothing_crosses_to_the_next_patient(
    viewer, widget, keys, open_scan, patients, monkeypatch
):
    widget.contrasts.chosen = [viewer.layers["t1ce"]]
    keys("2", "Shift+F", "Shift+Return")
    first = widget.target.layer.value
    before = first.data.copy()
    scan = open_scan(patients / "B/flair.nii")
    assert (widget.image.value, widget.contrasts.chosen, first.visible) == (scan, [], False)
    assert widget.bearings.caption.startswith("B ")
    assert widget.image.native.currentText() == "B: flair [1]"
    keys("Shift+F", "Shift+Return")
    np.testing.assert_array_equal(first.data, before)
    np.testing.assert_array_equal(
        widget.target.layer.value.data, nenomimo.extract_roi(B.volume).mask
    )
    assert first not in widget.target.layer.choices
    offered = []
    monkeypatch.setattr(QFileDialog, "exec", lambda box: offered.append(box.directory().dirName()))
    keys("Shift+S")
    assert offered == ["B"]
    widget.image.value = viewer.layers["flair"]
    assert (first.visible, scan.visible, widget.desk.case.name) == (True, False, "A")


def test_labels_of_another_patient_stay_apart(viewer, widget, open_scan, patients):
    nenomimo.write(patients / "B/seg.nii", B.labels, like=B.volume)
    nenomimo.write(patients.parent / "drawn.nii", A.labels, like=A.volume)
    theirs, ours = open_scan(patients / "B/seg.nii"), open_scan(patients.parent / "drawn.nii")
    assert (theirs in widget.target.layer.choices, ours in widget.target.layer.choices) == (
        False,
        True,
    )


def test_correcting_a_saved_label_removes_from_it(viewer, widget, keys, wait, open_scan, patients):
    nenomimo.write(patients / "A/seg.nii", 3 * A.tumour.astype(np.uint8), like=A.volume)
    layer, (z, y, x) = open_scan(patients / "A/seg.nii"), CENTRE
    keys("Shift+E")
    drag(viewer, layer, CENTRE)
    wait(widget)
    drag(viewer, layer, (z, y + 3, x - 1), (z, y + 3, x + 2), button=RIGHT)
    wait(widget)
    shown = widget.roi.mask
    lost = (A.tumour & ~shown).sum() * A.volume.grid.voxel_ml
    assert f"lost {lost:.2f} mL" in keys("Shift+Return")
    np.testing.assert_array_equal(layer.data, 3 * shown)
    assert widget.target.mode.value == "add"


def test_a_core_within_a_whole_tumour(viewer, widget, keys, wait):
    keys("Shift+F", "Shift+Return", "2", "Shift+F")
    whole = widget.target.layer.value.data.copy()
    assert "choose what to paint over" in keys("Shift+Return")
    widget.grow.value = 5
    wait(widget)
    spilled = (widget.roi.mask & (whole == 0)).sum() * A.volume.grid.voxel_ml
    assert f"gained {spilled:.2f} mL" in keys("Shift+Return")
    keys("Shift+Z")
    widget.scheme.preset.value = "BraTS"
    widget.grow.value = -6
    keys("3")
    core = widget.roi.mask
    keys("Shift+Return")
    np.testing.assert_array_equal(widget.target.layer.value.data, np.where(core, 3, whole))


@pytest.mark.parametrize("scheme", ["none", "BraTS"])
def test_save_takes_the_outline_and_colours_come_back(
    widget, keys, choose, open_scan, patients, scheme
):
    widget.scheme.preset.value = scheme
    keys("Shift+F")
    shown, path = widget.roi.mask, choose(patients / "A/seg.nii.gz")
    keys("Shift+S")
    layer, label = widget.target.layer.value, widget.target.label.value
    assert not widget.desk.ledger.unsaved
    again = open_scan(path)
    np.testing.assert_array_equal(again.data, label * shown)
    np.testing.assert_allclose(again.colormap.map(label), layer.colormap.map(label), atol=1e-3)
    assert names_of(again) == (PRESETS["BraTS"].names if scheme == "BraTS" else {})


def test_save_finds_a_reopened_layer(widget, keys, choose, open_scan, patients):
    nenomimo.write(patients / "A/seg.nii", A.labels, like=A.volume)
    open_scan(patients / "A/seg.nii").paint(CENTRE, 9)
    path = choose(patients / "A/again.nii")
    keys("Shift+S")
    assert nenomimo.read(path).data[CENTRE] == 9


def test_one_undo_through_prompts_accepts_and_strokes(viewer, widget, keys, wait):
    image = widget.image.value
    keys("Shift+F")
    found = widget.roi.mask
    keys("Shift+Return", "4", "Shift+R")
    layer = widget.target.layer.value
    drag(viewer, image, (20, 15, 15), (20, 15, 25))
    layer.paint((10, 20, 20), 5)  # napari's own brush
    assert [{*layer.data.flat}, wait(widget)[:7]] == [{0, 1, 4, 5}, "Label 4"]
    viewer.layers.selection.active = image
    for text, left in (("Shift+Z", {0, 1, 4}), ("Ctrl+Z", {0, 1}), ("Shift+Z", {0})):
        keys(text)
        assert {*layer.data.flat} == left
    np.testing.assert_array_equal(widget.roi.mask, found)
    keys("Shift+Z")
    assert widget.roi is None


def test_contrasts_cycle_and_labels_hide(viewer, widget, keys):
    keys("Shift+F", "Shift+Return", "Shift+F")
    target, shown = widget.target.layer.value, widget.roi
    keys("Shift+C")
    assert (widget.desk.shown.name, widget.roi) == ("t1ce", shown)
    keys("Shift+H")
    assert (target.visible, widget.canvas.layer.visible) == (False, False)
    keys("Shift+H", "Shift+Return")
    assert (widget.image.value.name, widget.target.layer.value, target.visible) == (
        "t1ce",
        target,
        True,
    )


def test_rolling_keeps_every_plane_upright(viewer, widget):
    orders = []
    for _ in range(3):
        viewer.dims.roll()
        orders.append(viewer.dims.order)
    assert orders == [(2, 0, 1), (1, 0, 2), (0, 1, 2)]


def test_filling_between_painted_slices(widget, wait, open_scan, patients):
    z, drawn = CENTRE[0], np.zeros(A.tumour.shape, np.uint8)
    drawn[z - 3 : z + 4 : 3] = A.tumour[z - 3 : z + 4 : 3]
    nenomimo.write(patients / "A/seg.nii", drawn, like=A.volume)
    layer = widget.target.layer.value = open_scan(patients / "A/seg.nii")
    widget.buttons["Fill slices"].native.click()
    wait(widget)
    assert dice(layer.data[z - 3 : z + 4] > 0, A.tumour[z - 3 : z + 4]) > 0.9
    assert layer.data.sum() == layer.data[z - 3 : z + 4].sum()
    filled = layer.data > 0
    for name in ("Suggest", "Threshold"):
        widget.buttons[name].native.click()
    np.testing.assert_array_equal(layer.data, filled & (A.image >= widget.tidying.low.value))


def test_unsaved_work_is_marked_and_asked_about(viewer, widget, keys, answer, qtbot, monkeypatch):
    keys("Shift+F", "Shift+Return")
    layer = widget.target.layer.value
    qtbot.waitUntil(lambda: "unsaved" in widget.bearings.caption)
    viewer.layers.remove(layer)
    assert "has unsaved work" in answer(widget, "Bring it back")
    assert layer in viewer.layers
    monkeypatch.setattr(QMessageBox, "exec", lambda _: QMessageBox.StandardButton.Cancel)
    assert not viewer.window._qt_window.close()
    layer.undo()
    assert not widget.desk.ledger.unsaved
