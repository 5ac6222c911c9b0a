import nibabel
import numpy as np
import pytest
import tifffile
from helpers import AFFINES, head, save_nifti
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QFileDialog

import nenomimo
from nenomimo.plugin import reader


@pytest.mark.parametrize("name", AFFINES)
def test_scans_open_upright_in_millimetres(open_scan, tmp_path, name):
    path = save_nifti(tmp_path / "scan.nii", head().image, AFFINES[name])
    layer, canonical = open_scan(path), nibabel.as_closest_canonical(nibabel.load(path))
    np.testing.assert_array_equal(layer.data, np.asarray(canonical.dataobj).T[::-1, ::-1, ::-1])
    np.testing.assert_allclose(layer.scale, canonical.header.get_zooms()[::-1], rtol=1e-5)
    assert {str(unit) for unit in layer.units} == {"millimeter"}


@pytest.mark.parametrize("name", ["oblique", "sagittal"])
def test_a_layer_that_the_user_made_saves_on_its_scan(viewer, open_scan, tmp_path, name):
    open_scan(save_nifti(tmp_path / "other.nii", head().image))
    image = open_scan(save_nifti(tmp_path / "scan.nii", head().image, AFFINES[name]))
    viewer._new_labels()
    labels = viewer.layers[-1]
    labels.name = "mine"
    labels.data_setitem(np.nonzero(image.data > 300), 2)
    labels.save(str(tmp_path / "labels.nii.gz"))
    saved = nibabel.load(tmp_path / "labels.nii.gz")
    np.testing.assert_array_equal(saved.affine, nibabel.load(tmp_path / "scan.nii").affine)
    np.testing.assert_array_equal(saved.dataobj, 2 * (head().image > 300))

    viewer.layers.remove(image)
    with pytest.raises(OSError, match="Cannot tell which scan"):
        labels.save(str(tmp_path / "lost.nii.gz"))
    assert not (tmp_path / "lost.nii.gz").exists()


def test_a_tiff_opens_through_the_action_or_napari_and_keeps_its_spacing(
    viewer, tmp_path, monkeypatch
):
    path = str(tmp_path / "stack.tif")
    tifffile.imwrite(
        path,
        head().image,
        imagej=True,
        resolution=(2, 2),
        metadata={"axes": "ZYX", "spacing": 3, "unit": "mm"},
    )
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([path], ""))
    reader.open_scan()
    np.testing.assert_array_equal(viewer.layers[0].scale, (3, 0.5, 0.5))
    for _ in range(2):
        viewer._new_labels()
        viewer.layers[-1].save(str(tmp_path / "labels.tif"), plugin="napari-nenomimo")
        assert nenomimo.read(tmp_path / "labels.tif").spacing == (3, 0.5, 0.5)
        viewer.layers.clear()
        viewer.open(path, plugin=None)  # this raises if two readers claim the file


def test_a_truncated_file_raises_in_a_script_and_is_one_sentence_in_the_window(
    viewer, open_scan, tmp_path
):
    path = save_nifti(tmp_path / "cut.nii.gz", head().image)
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(ValueError, match="cut short"):
        open_scan(path)
    loop = QEventLoop()
    QTimer.singleShot(0, lambda: (loop.quit(), viewer.open(path, plugin="napari-nenomimo")))
    loop.exec()
    assert "cut short" in notification_manager.records[-1].message
    assert not viewer.layers


@pytest.mark.parametrize(("key", "count"), [("phantom", 1), ("tumour", 3)])
def test_samples(viewer, key, count):
    assert len(viewer.open_sample("napari-nenomimo", key)) == count
    assert viewer.screenshot(flash=False)[..., :3].std() > 10
