import nibabel
import nrrd
import numpy as np
import pytest
from dicoms import PATIENT, save_image, save_series
from helpers import AFFINES, head, pairs_in, save_nifti, save_segments
from napari.layers import Image, Labels
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEventLoop, QTimer

import nenomimo


def slices(folder, series):
    paths = save_series(folder, head().image[10:16], series)
    return [str(x.rename(x.with_name(f"{PATIENT}-{series}-{i}.dcm"))) for i, x in enumerate(paths)]


@pytest.mark.parametrize("stack", [False, True])
def test_dropped_slices_open_their_series_once(viewer, tmp_path, stack):
    first, second = slices(tmp_path / "study", 2), slices(tmp_path / "study", 3)
    index = save_image(tmp_path / "study/XX.dcm", head().image[0], PixelData=None)
    for paths in (first[2:3], [*first, str(index), *second]):
        viewer.open(paths, plugin="napari-nenomimo", stack=stack)
    assert [layer.name for layer in viewer.layers] == ["study series 2", "study series 3"]
    assert all(sorted(layer.data.shape) == [6, 44, 52] for layer in viewer.layers)
    assert PATIENT not in repr([layer.metadata for layer in viewer.layers])
    viewer.layers.clear()
    assert len(viewer.open(first, plugin="napari-nenomimo")) == 1


def test_a_dropped_series_with_a_gap_is_refused_once(viewer, tmp_path):
    paths, loop, before = slices(tmp_path, 1), QEventLoop(), len(notification_manager.records)
    (tmp_path / paths.pop(2)).unlink()
    QTimer.singleShot(0, lambda: (loop.quit(), viewer.open(paths, plugin="napari-nenomimo")))
    loop.exec()
    assert ["missing" in note.message for note in notification_manager.records[before:]] == [True]


def test_segments_keep_their_details_and_take_our_edits(open_scan, tmp_path):
    save_segments(path := tmp_path / "a.seg.nrrd")
    layer, before = open_scan(path), pairs_in(path)
    np.testing.assert_allclose(layer.colormap.map(2)[:3], (0.501961, 0.25, 1))
    assert list(layer.features["name"]) == ["Œdème 水肿", "Core", "Empty"]
    layer.selected_label, layer.show_selected_label = 2, True
    layer.save(str(path))
    assert before.items() <= pairs_in(path).items()
    layer.features = layer.features.replace("Core", "Nécrose")
    layer.data[0, 0, 0] = 3
    layer.save(str(path))
    after = pairs_in(path)
    assert (after["Segment1_Name"], after["Segment1_ID"]) == ("Nécrose", "2.25.1")
    assert (after["Segment3_LabelValue"], after["Segment3_Extent"]) == ("3", "0 0 0 0 23 23")


def test_overlapping_segments_open_apart_and_save_together(viewer, tmp_path):
    data, before = save_segments(path := tmp_path / "a.seg.nrrd", True), pairs_in(path)
    whole, core = viewer.open(path, plugin="napari-nenomimo")
    assert (whole.data.sum(), core.data.sum(), core.name) == (1000, 64, "a: Core")
    core.data[0, 0, 0] = data[1, 0, 0, 23] = 1
    whole.save(str(path))
    viewer.layers.remove(core)
    whole.save(str(path))
    np.testing.assert_array_equal(nrrd.read(str(path))[0], data)
    assert before.items() <= pairs_in(path).items()
    whole.save(str(tmp_path / "whole.nii"))
    np.testing.assert_array_equal(nibabel.load(tmp_path / "whole.nii").dataobj, data[0])


def test_several_layers_of_our_own_make_one_segmentation(viewer, open_scan, tmp_path):
    image = open_scan(save_nifti(tmp_path / "scan.nii", head().image, AFFINES["sagittal"]))
    for level in (100, 300):
        viewer.layers.selection.active = image
        viewer._new_labels()
        viewer.layers[-1].data = (image.data > level).astype(np.uint8)
    made = viewer.layers.selection = [*viewer.layers[1:]]
    viewer.layers.save(str(tmp_path / "both.seg.nrrd"), selected=True)
    again = viewer.open(tmp_path / "both.seg.nrrd", plugin="napari-nenomimo")
    for old, new in zip(made, again, strict=True):
        np.testing.assert_array_equal(new.data, old.data)
        np.testing.assert_allclose(new.colormap.map(1), old.colormap.map(1), atol=1e-5)
    saved = nenomimo.read(tmp_path / "both.seg.nrrd", channel=1)
    np.testing.assert_array_equal(saved.data, head().image > 300)


def test_labels_open_as_labels_whatever_their_numbers(open_scan, tmp_path):
    aseg = np.array([0, 2, 41, 1035], np.float32)[head().labels]
    layer = open_scan(save_nifti(tmp_path / "aseg.nii", aseg))
    assert isinstance(layer, Labels)
    assert np.unique(layer.data).tolist() == [0, 2, 41, 1035]
    assert isinstance(open_scan(save_nifti(tmp_path / "a.nii", np.int16(head().image))), Image)
