import numpy as np
from helpers import head

import nenomimo


def test_compare(viewer, dock, wait, choose, tmp_path):
    place = {"scale": (2, 1, 1), "units": "mm"}
    ours = np.roll(np.array([0, 3, 1, 2])[head().labels], 1, axis=0)
    viewer.add_labels(head().labels, **place)
    viewer.add_labels(ours, **place)
    widget = dock("Compare")
    widget.match.value = True
    widget.run_button.native.click()
    expected = nenomimo.compare(ours, head().labels, spacing=(2, 1, 1), match=True)
    assert wait(widget) == expected.summary
    assert widget.scores == expected.table
    assert widget.table.columns["2"] == [column[1] for column in expected.table.values()][1:]
    widget.layer_button.native.click()
    np.testing.assert_array_equal(viewer.layers[-1].data, expected.disagreement)
    path = choose(tmp_path / "scores.csv")
    widget.export_button.native.click()
    assert "hausdorff95_mm" in path.read_text()
