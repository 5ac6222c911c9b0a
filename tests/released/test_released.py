"""Files that a release saved open whole. They were made by it, from a small phantom."""

from pathlib import Path

import nibabel
import numpy as np
import pytest

import nenomimo

FOLDER = Path(__file__).parent / "0.1.0"
SETTINGS = nenomimo.Settings(model="wscfmm", k=3, weight=0.5)


@pytest.mark.parametrize("name", ["labels.nii.gz", "labels.seg.nrrd", "labels.tif"])
def test_labels(name):
    labels, scan = nenomimo.read(FOLDER / name), nenomimo.read(FOLDER / "t1.nii.gz")
    assert labels.is_labels
    assert labels.record == nenomimo.Record(
        SETTINGS, {1: "Liquor cérébral", 3: "white"}, None, "0.1.0"
    )
    np.testing.assert_array_equal(labels.data, nibabel.load(FOLDER / "labels.nii.gz").dataobj)
    np.testing.assert_allclose(labels.affine, scan.affine, atol=1e-5)
    again = nenomimo.segment(scan, **vars(labels.record.settings))
    np.testing.assert_array_equal(again.labels, labels.data)


def test_settings():
    assert nenomimo.load_settings(FOLDER / "settings.json") == SETTINGS
