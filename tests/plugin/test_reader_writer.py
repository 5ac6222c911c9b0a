import nibabel
import numpy as np
import pytest
import tifffile
from dicoms import PATIENT, save_series
from helpers import AFFINES, head, save_nifti
from napari.layers._source import layer_source
from napari.utils.notifications import notification_manager
from npe2 import PluginManager
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QFileDialog, QInputDialog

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


def test_scans_on_different_grids_overlay_and_combine(viewer, open_scan, widget, run, tmp_path):
    fine = nibabel.Nifti1Image(head().image, AFFINES["sagittal"])
    coarse = nibabel.as_closest_canonical(fine.slicer[4:, ::2, 3:-5:3])
    layers = [
        open_scan(save_nifti(tmp_path / f"{i}.nii", np.asarray(x.dataobj), x.affine))
        for i, x in enumerate((fine, coarse))
    ]
    for index in np.argwhere(layers[1].data)[::97]:
        assert (
            layers[0].data[
                *np.rint(layers[0].world_to_data(layers[1].data_to_world(index))).astype(int)
            ]
            == layers[1].data[*index]
        )
    widget.inputs.image.value, widget.inputs.contrasts.chosen = layers[0], layers[1:]
    assert "was aligned: it moved by 0.0 mm" in run(model="adaptive")


def test_a_dicom_folder_with_a_choice_of_series(viewer, tmp_path, monkeypatch):
    for series in (3, 5):
        save_series(tmp_path, head().image[10 : 10 + series], series)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *given: (given[3][1], True))
    loop = QEventLoop()
    QTimer.singleShot(0, lambda: (loop.quit(), reader.open_folder()))
    loop.exec()
    (layer,) = viewer.layers
    assert sorted(layer.data.shape) == [5, 44, 52]
    assert PATIENT not in repr([layer.name, vars(layer.metadata["nenomimo_grid"])])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", ""])
def test_pictures_and_folders_get_no_prompt(viewer, tmp_path, name):
    def readers(name):
        found = PluginManager.instance().iter_compatible_readers([str(tmp_path / name)])
        return [reader.plugin_name for reader in found]

    assert "napari-nenomimo" not in readers(name)
    assert "napari-nenomimo" in readers("A.B.NII.GZ")


def test_labels_over_another_readers_layer_save_in_place(viewer, tmp_path):
    path = save_nifti(tmp_path / "scan.nii", head().image, AFFINES["oblique"])
    with layer_source(path=str(path), reader_plugin="other"):
        image = viewer.add_image(head().image.transpose(2, 0, 1)[::-1], scale=(1, -2, 3))
    labels = viewer.add_labels(image.data > 300, scale=image.scale)
    labels.save(str(tmp_path / "labels.nii"), plugin="napari-nenomimo")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "labels.nii").dataobj, head().image > 300)
    np.testing.assert_array_equal(
        nibabel.load(tmp_path / "labels.nii").affine, nibabel.load(path).affine
    )


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "tif"])
@pytest.mark.parametrize("source", ["scan.nii", "scan.tif"])
def test_saved_labels_reopen_over_their_scan(viewer, run, tmp_path, source, suffix):
    save_nifti(tmp_path / "scan.nii", head().image, AFFINES["sagittal"])
    tifffile.imwrite(tmp_path / "scan.tif", head().image)
    reader._add([str(tmp_path / source)])
    run()
    viewer.layers[-1].save(str(tmp_path / f"labels.{suffix}"), plugin="napari-nenomimo")
    reader._add([str(tmp_path / f"labels.{suffix}")])
    _, made, again = viewer.layers
    np.testing.assert_array_equal(again.data, made.data)
    np.testing.assert_allclose(again.extent.world, made.extent.world, atol=1e-4)
    assert again.metadata["nenomimo_settings"] == made.metadata["nenomimo_settings"]
