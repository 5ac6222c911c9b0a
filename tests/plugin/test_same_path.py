"""The docks give the voxels and sizes that the API gives."""

import nibabel
import numpy as np
import pytest
from helpers import affine_of, head, save_nifti

import nenomimo
from nenomimo.plugin.segment.classes_panel import class_table

CASE = head((56, 75, 62), contrast="flair", tumour=True, skull=True)


@pytest.fixture
def path(tmp_path):
    """Sagittal, sheared, and stored from the back."""
    affine = CASE.volume.affine @ affine_of([[0, -1, 0], [1, 0, 0], [0.1, 0, 1]], 0)
    return save_nifti(tmp_path / "scan.nii", CASE.image.transpose(1, 0, 2)[:, ::-1], affine)


def saved(layer, path):
    layer.save(str(path.with_name("labels.nii")))
    return nenomimo.read(path.with_name("labels.nii")).data


def test_find(dock, open_scan, wait, path):
    open_scan(path)
    widget, expected = dock("Extract ROI"), nenomimo.extract_roi(nenomimo.read(path))
    widget.finding.find()
    assert expected.summary in wait(widget)
    widget.buttons["Accept"].native.click()
    wait(widget)
    np.testing.assert_array_equal(saved(widget.target.layer.value, path), expected.mask)


def test_segment_with_a_cropped_mask(viewer, widget, open_scan, run, path):
    scan = nibabel.load(path)
    part = nibabel.Nifti1Image(np.uint8(scan.get_fdata() > 200), scan.affine).slicer[9:60, 8:50]
    nibabel.save(part, path.with_name("mask.nii"))
    open_scan(path)
    widget.inputs.mask.value = open_scan(path.with_name("mask.nii"))
    assert "placed by its header" in run(model="wscfmm")
    mask = nenomimo.read(path.with_name("mask.nii"))
    expected = nenomimo.segment(nenomimo.read(path), mask=mask, model="wscfmm", k=3)
    np.testing.assert_array_equal(saved(viewer.layers[-1], path), expected.labels)
    np.testing.assert_allclose(class_table(viewer.layers[-1])["volume_ml"], expected.volumes)
