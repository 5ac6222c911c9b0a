import numpy as np
import pytest
from helpers import head
from qtpy.QtCore import Qt

import nenomimo

CASE = head(tumour=True)


@pytest.fixture
def table(dock, open_scan, patients, qtbot):
    open_scan(patients / "A/flair.nii")
    nenomimo.write(patients / "A/seg.nii", CASE.tumour, like=CASE.volume)
    open_scan(patients / "A/seg.nii")
    made = dock("Measure")
    qtbot.waitUntil(lambda: bool(made.measured), timeout=60_000)
    return made


def test_the_table_follows_the_brush_undo_and_the_case(viewer, table, qtbot, open_scan, patients):
    expected = nenomimo.measure(CASE.tumour, [nenomimo.read(patients / "A/flair.nii")]).table
    assert table.measured == {name: pytest.approx(cells) for name, cells in expected.items()}
    viewer.layers["seg"].paint((10, 20, 20), 5)
    qtbot.waitUntil(lambda: table.measured["label"] == [1, 5])
    viewer.layers["seg"].undo()
    qtbot.waitUntil(lambda: table.measured["label"] == [1])
    open_scan(patients / "B/flair.nii")
    assert (table.measured, table.labels.value) == ({}, None)


def test_a_click_goes_there_and_draws_the_diameters(viewer, table, qtbot, choose, tmp_path):
    viewer.dims.order = (2, 0, 1)
    place = table.table.visualRect(table.table.model().index(0, 0)).center()
    qtbot.mouseClick(table.table.viewport(), Qt.MouseButton.LeftButton, pos=place)
    at = np.rint(viewer.layers["seg"].world_to_data(viewer.dims.point)).astype(int)
    assert (viewer.dims.order, CASE.tumour[*at]) == ((0, 1, 2), True)
    for (ends, length), name in zip(table.bearings.rulers, ("long", "short"), strict=True):
        assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(length, rel=1e-4)
        assert length == table.measured[f"{name}_axis_mm"][0]
    path = choose(tmp_path / "a.csv")
    table.buttons["Export CSV..."].native.click()
    assert "long_axis_mm" in path.read_text()


def test_change_since_an_earlier_visit(viewer, table, qtbot):
    now = viewer.layers["seg"]
    place = {name: getattr(now, name) for name in ("scale", "translate", "units")}
    table.earlier.value = viewer.add_labels(np.roll(now.data, 18, axis=2), **place)
    qtbot.waitUntil(lambda: table.measured.get("status") == ["gone", "new"], timeout=30_000)
