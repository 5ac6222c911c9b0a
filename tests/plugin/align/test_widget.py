import numpy as np
from helpers import affine_of, dice, head
from scipy.spatial.transform import Rotation

import nenomimo
from nenomimo.plugin.segment.inputs import SLICE


def test_align_adds_layers_and_segment_aligns_by_itself(viewer, dock, wait, open_scan, tmp_path):
    t1, flair = head((56, 75, 62)), head((42, 112, 92), contrast="flair")
    motion = affine_of(Rotation.from_rotvec((0.1, 0, -0.1)).as_matrix(), (5, -9, 4))
    later = nenomimo.Grid(flair.image.shape, motion @ flair.volume.affine)
    nenomimo.write(tmp_path / "t1.nii", t1.volume, labels=False)
    nenomimo.write(tmp_path / "flair.nii", flair.image, like=later, labels=False)
    nenomimo.write(tmp_path / "seg.nii", flair.labels, like=later)
    fixed, moving, labels = (open_scan(tmp_path / f"{x}.nii") for x in ("t1", "flair", "seg"))
    widget = dock("Align")
    widget.moving.value, widget.fixed.value, widget.labels.value = moving, fixed, labels
    widget.run_button.native.click()
    assert "was aligned: it moved by" in wait(widget)
    assert dice(viewer.layers["seg on t1"].data == 3, t1.labels == 3) > 0.88
    np.testing.assert_array_equal(viewer.layers["flair aligned"].scale, fixed.scale)

    segment = dock("Segment")
    segment.inputs.image.value, segment.inputs.contrasts.chosen = fixed, [moving]
    segment.run()
    assert "was aligned" in wait(segment)
    segment.extent.value = SLICE
    segment.run()
    assert "classes in" in wait(segment)
