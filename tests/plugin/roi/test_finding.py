from dataclasses import replace

import numpy as np
from dicoms import save_series
from helpers import brain, head
from mouse import key
from scipy import ndimage

import nenomimo


def test_tumour_parts_in_one_key_and_one_undo(viewer, dock, open_scan, patients, wait):
    widget = dock("Extract ROI")
    open_scan(patients / "A/flair.nii")
    widget.buttons["Tumour parts"].native.click()
    assert "T1 after contrast" in wait(widget)
    open_scan(patients / "A/t1ce.nii")
    widget.scheme.preset.value = "BraTS before 2023"
    key(viewer, "Shift+T")
    parts = nenomimo.tumour_regions(
        *(nenomimo.read(patients / f"A/{x}.nii") for x in ("flair", "t1ce"))
    )
    assert parts.summary in wait(widget)
    layer = widget.target.layer.value
    np.testing.assert_array_equal(layer.data, np.array([0, 1, 2, 4])[parts.labels])
    for text in ("Shift+Z", "Shift+F"):
        key(viewer, text)
    wait(widget)
    assert not layer.data.any()
    outline = widget.roi.mask
    key(viewer, "Shift+T")
    wait(widget)
    np.testing.assert_array_equal(layer.data > 0, outline)
    assert widget.roi is None


def test_stepping_through_all_lesions(viewer, dock, open_scan, tmp_path, wait):
    volume, truth = brain("flair")
    deep, image = np.argwhere(ndimage.binary_erosion(truth == 3, iterations=2)), volume.data.copy()
    for (x, y, z), size in zip(deep[[100, len(deep) // 2, -100]], (4, 3, 2), strict=True):
        image[x : x + size, y : y + size, z : z + size] = 200
    nenomimo.write(tmp_path / "flair.nii", replace(volume, data=image))
    open_scan(tmp_path / "flair.nii")
    widget = dock("Extract ROI")
    widget.give_back_keys()
    said = []
    for text in ("Shift+M", "Shift+Return", "Shift+M", "Shift+Return"):
        key(viewer, text)
        said.append(wait(widget)[:13])
    assert said == ["Lesion 1 of 3", "Lesion 2 of 3", "Lesion 3 of 3", "That was the "]
    assert widget.target.layer.value.data.sum() == 4**3 + 2**3


def test_a_seg_is_saved_and_opens_on_its_scan(viewer, dock, open_scan, tmp_path, wait, choose):
    paths = save_series(tmp_path / "scan", head(contrast="flair", tumour=True).image)
    scan = open_scan(paths[0].rename(paths[0].with_suffix(".dcm")))
    widget, path = dock("Extract ROI"), choose(tmp_path / "a.dcm")
    widget.scheme.preset.value = "BraTS"
    for name in ("Find", "Save labels..."):
        widget.buttons[name].native.click()
    assert "patient's identifiers" in wait(widget)
    drawn, again = widget.target.layer.value, open_scan(path)
    assert drawn.data.any()
    np.testing.assert_array_equal(again.data, drawn.data)
    np.testing.assert_allclose(again.translate, scan.translate, atol=1e-3)
    np.testing.assert_allclose(again.colormap.map(2), drawn.colormap.map(2), atol=0.005)
    assert again in widget.target.layer.choices
