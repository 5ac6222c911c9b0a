import numpy as np
import pytest
from helpers import dice, head
from mouse import drag, drag_in_plane, key
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication
from scipy import ndimage

from nenomimo.core.image.boxes import bounding_box
from nenomimo.plugin.annotate import arrange
from nenomimo.plugin.desk.bearings import letters

CASE = head(contrast="flair", tumour=True, seed=2)
CENTRE = tuple(round(at) for at in ndimage.center_of_mass(CASE.tumour))


@pytest.fixture
def docks(viewer, open_scan, patients, qtbot):
    made = arrange(viewer)
    open_scan(patients / "C/flair.nii")
    qtbot.wait(100)
    viewer.reset_view()
    made["Planes"].give_back_keys()
    return made


def voxel(viewer):
    return tuple(np.rint(viewer.layers["flair"].world_to_data(viewer.dims.point)).astype(int))


def test_the_planes_are_linked_and_lettered(viewer, docks):
    coronal, sagittal = docks["Planes"].planes
    image = viewer.layers["flair"]
    assert letters(docks["Planes"].desk, (0, 1, 2)) == ["SI", "AP", "RL"]
    drag(viewer, image, (20, 12, 30))
    assert voxel(viewer) == (20, 12, 30)
    drag_in_plane(viewer, sagittal, image, (9, 25, 30))
    assert voxel(viewer) == (9, 25, 30)
    at, keys = QPointF(5, 5), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, -240), *keys, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(coronal, wheel)
    assert voxel(viewer) == (9, 27, 30)
    viewer.dims.roll()
    assert (coronal.across, sagittal.across) == (0, 1)


@pytest.mark.parametrize("which", [0, 1])
def test_prompts_and_the_brush_work_in_each(viewer, docks, wait, which):
    roi, plane, image = docks["Extract ROI"], docks["Planes"].planes[which], viewer.layers["flair"]
    box = bounding_box(CASE.tumour)
    first, last = [side.start - 1 for side in box], [side.stop for side in box]
    first[plane.across] = last[plane.across] = CENTRE[plane.across]
    key(viewer, "Shift+B")
    drag_in_plane(viewer, plane, image, first, last)
    wait(roi)
    assert dice(roi.roi.mask, CASE.tumour) > 0.75
    assert all(roi.roi.mask.take(at, axis).any() for axis, at in enumerate(voxel(viewer)))
    for text in ("3", "Shift+R"):
        key(viewer, text)
    roi.tidying.brush.value = 14
    drag_in_plane(viewer, plane, image, (28, 15, 15))
    wait(roi)
    painted = np.argwhere(roi.target.layer.value.data == 3)
    assert (painted.mean(axis=0).tolist(), np.ptp(painted, axis=0)[plane.across]) == (
        [28, 15, 15],
        0,
    )
    at = plane.pixel_at(np.array(image.data_to_world((28, 15, 15)))).toPoint()
    colour = plane.grab().toImage().pixelColor(at + QPoint(1, 1))
    assert colour.red() > colour.blue() + 40  # label 3 is yellow
