import numpy as np
import pytest

import nenomimo
from nenomimo.core.image.scheme import PRESETS
from nenomimo.core.outline.editing import Pen, brushed, drawn_slices

ROW, ALL = np.array([0, 1, 2, 3, 4], np.uint8), np.ones(5, bool)
BRATS = PRESETS["BraTS"]


@pytest.mark.parametrize(
    ("pen", "added", "subtracted"),
    [
        (Pen(1), [1, 1, 2, 3, 4], [0, 0, 2, 3, 4]),
        (Pen(1, 4), [0, 1, 2, 3, 1], [0, 0, 2, 3, 4]),
        (Pen(1, None), [1, 1, 1, 1, 1], [0, 0, 2, 3, 4]),
        (Pen(2, 0, BRATS), [2, 1, 2, 3, 4], [0, 0, 0, 0, 4]),
        (Pen(1, 0, BRATS), [1, 1, 1, 3, 4], [0, 2, 2, 2, 4]),
        (Pen(3, 0, BRATS), [3, 3, 3, 3, 4], [0, 1, 2, 1, 4]),
    ],
)
def test_what_a_label_goes_over_and_leaves_behind(pen, added, subtracted):
    assert pen.added(ROW, ALL).tolist() == added
    assert pen.subtracted(ROW, ALL).tolist() == subtracted


def test_replacing_a_whole_tumour_keeps_its_core():
    old, new = np.isin(ROW, (1, 2, 3)), np.isin(ROW, (0, 1, 3))
    assert Pen(2, None, BRATS).replaced(ROW, old, new).tolist() == [2, 1, 0, 3, 4]


def test_clean_ups():
    labels = np.zeros((12, 12), np.uint8)
    labels[1:8, 1:8], labels[10, 10], labels[3, 3], labels[5, 5] = 1, 1, 0, 2
    assert np.argwhere(Pen(1).without_holes(labels) != labels).tolist() == [[3, 3]]
    assert np.argwhere(Pen(1).without_islands(labels) != labels).tolist() == [[10, 10]]
    rows = np.indices(labels.shape)[0]
    kept = Pen(1).thresholded(labels, rows, 2, 4)
    np.testing.assert_array_equal(kept == 1, (labels == 1) & (rows >= 2) & (rows <= 4))
    assert kept[5, 5] == 2


def test_the_brush_is_round_in_mm_and_stays_on_its_slice():
    grid = nenomimo.Grid.plain((9, 20, 20), (3, 1, 2))
    box, mask = brushed(np.array([[4, 1, 10]]), 0, 8, grid)
    whole = np.zeros(grid.shape, bool)
    whole[box] = mask
    z, y, x = np.indices(grid.shape)
    np.testing.assert_array_equal(whole, (z == 4) & (np.hypot(y - 1, 2 * (x - 10)) <= 4))


def test_painted_slices_are_found_along_any_axis():
    region = np.zeros((20, 20, 20), bool)
    region[4:15, [3, 9, 10], 5:12] = True
    assert drawn_slices(region) == (1, [3, 9, 10])
    with pytest.raises(nenomimo.InputError, match="no gap"):
        drawn_slices(region[:, 5:])
