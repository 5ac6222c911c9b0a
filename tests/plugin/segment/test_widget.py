from itertools import product

import nibabel
import numpy as np
import pytest
from helpers import AFFINES, head, save_nifti, stripes
from napari.layers import Labels
from qtpy.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QSpinBox

import nenomimo
from nenomimo.core.tissue.mixture import fitting as mixture
from nenomimo.plugin.segment.inputs import SLICE


def test_an_untouched_form_is_the_defaults(widget):
    assert {name: field.value for name, field in widget.form.fields.items()} == vars(
        nenomimo.Settings()
    )
    assert all(field.tooltip for field in widget.form.fields.values())


def test_only_the_models_own_settings_show(widget, qtbot):
    for model, expected in {"fssn": set(), "scmm": {"beta"}, "wscfmm": {"weight", "beta"}}.items():
        widget.form.fields["model"].value = model
        qtbot.wait(20)
        shown = {
            name
            for name, field in widget.form.fields.items()
            if not field.native.visibleRegion().isEmpty()
        }
        assert shown & {"weight", "beta", "sweeps", "tolerance"} == expected


@pytest.mark.parametrize("name", ["oblique", "sagittal"])
def test_open_run_paint_save_reopen(viewer, run, open_scan, tmp_path, name):
    path = save_nifti(tmp_path / "scan.nii.gz", head().image, AFFINES[name])
    image = open_scan(path)
    assert "3 classes" in run(model="wscfmm")
    labels = viewer.layers[-1]
    np.testing.assert_array_equal(labels.extent.world, image.extent.world)
    assert labels.units == image.units
    assert labels.metadata["nenomimo_settings"]["model"] == "wscfmm"

    expected = nenomimo.segment(nenomimo.read(path), model="wscfmm", k=3)
    np.testing.assert_allclose(labels.features["volume_ml"], expected.volumes, rtol=1e-5)
    labels.brush_size = 1
    labels.paint((20, 21, 22), 9)
    labels.save(str(tmp_path / "labels.nii.gz"))
    saved = nibabel.load(tmp_path / "labels.nii.gz")
    painted = np.asarray(saved.dataobj) == 9
    np.testing.assert_array_equal(saved.affine, nibabel.load(path).affine)
    np.testing.assert_array_equal(np.asarray(saved.dataobj)[~painted], expected.labels[~painted])
    assert head().image[painted].tolist() == [image.data[20, 21, 22]]

    again = open_scan(tmp_path / "labels.nii.gz")
    assert isinstance(again, Labels)
    np.testing.assert_array_equal(again.data, labels.data)
    np.testing.assert_array_equal(again.extent.world, image.extent.world)


def test_a_new_run_leaves_edits_alone(viewer, run):
    viewer.add_image(stripes()[0])
    run()
    first = viewer.layers[-1]
    first.paint((5, 5), 7)
    edited = first.data.copy()
    run(k=2)
    assert viewer.layers[-1].data.max() == 2
    np.testing.assert_array_equal(first.data, edited)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_slice_in_view(viewer, widget, run, order):
    viewer.add_image(head().image, scale=(2, -1, 1), translate=(5, 0, -3))
    viewer.dims.order = order
    viewer.dims.set_current_step(order[0], 17)
    widget.extent.value = SLICE
    run()
    labels = np.moveaxis(viewer.layers[-1].data, order[0], 0)
    expected = nenomimo.segment(head().image.take(17, order[0]), model="gmm", k=3).labels
    np.testing.assert_array_equal(labels[17], expected)
    assert np.count_nonzero(labels) == np.count_nonzero(expected)


def test_a_mask_layer_and_all_transforms(viewer, widget, run):
    place = {
        "scale": (2, -3),
        "translate": (4, 5),
        "rotate": 20,
        "shear": [0.2],
        "affine": np.diag([2, 1, 1]),
    }
    image = viewer.add_image(stripes()[0], **place)
    widget.inputs.mask.value = viewer.add_labels(
        (np.indices((30, 36))[0] < 11).astype(int), **place
    )
    run()
    labels = viewer.layers[-1]
    np.testing.assert_array_equal(labels.data, stripes()[1] * widget.inputs.mask.value.data)
    np.testing.assert_allclose(labels.data_to_world((7, 9)), image.data_to_world((7, 9)))


def test_mistakes_get_a_sentence_and_add_nothing(viewer, widget, run):
    assert run() == "Open a scan first."
    viewer.add_image(np.ones((9, 9)), name="<b>flat</b>")
    assert "'<b>flat</b>' has the same value" in run()
    widget.inputs.mask.value = viewer.add_labels(np.ones((4, 4), int))
    assert "shapes differ" in run()
    widget.inputs.mask.value = viewer.add_labels(np.ones((9, 9), int), translate=(3, 0))
    assert "different grids" in run()
    assert len(viewer.layers) == 3


def test_cancel(viewer, widget, run, qtbot, monkeypatch):
    running, finished, chain = [], [], mixture.chain

    def watched(*arguments):
        running.append(1)
        try:
            draws = yield from chain(*arguments)
            finished.append(1)
            return draws
        finally:
            running.pop()

    monkeypatch.setattr(mixture, "chain", watched)
    viewer.add_image(head().image)
    widget.form.settings = nenomimo.Settings(model="msnburr", k=(8, 9), sweeps=100_000)
    widget.run()
    qtbot.waitUntil(lambda: bool(running) and "Fitting" in widget.runner.status, timeout=60_000)
    assert widget.runner.cancel_button.native.isVisible()
    widget.runner.cancel_button.native.click()
    assert (widget.runner.status, len(viewer.layers)) == ("Cancelled.", 1)
    qtbot.waitUntil(lambda: not running, timeout=60_000)
    assert not finished
    assert "3 classes" in run()
    assert len(viewer.layers) == 2


def test_no_order_of_choices_makes_the_form_throw(widget):
    fields = widget.form.fields
    for family, fit, model in product(
        *(fields[name].choices for name in ("family", "fit", "model"))
    ):
        for name, value in (("model", "gmm"), ("family", family), ("fit", fit), ("model", model)):
            fields[name].value = value
        settings = widget.form.settings
        assert settings.model == model
        assert settings.family == ("auto" if model == "adaptive" else family)
        assert settings.fit == ("auto" if settings.definition.prior else fit)


@pytest.mark.parametrize("name", ["Segment", "Extract ROI", "Compare"])
def test_random_choices_in_any_dock(viewer, dock, wait, qtbot, name):
    viewer.add_image(head().image)
    viewer.add_image(head().image[20])
    viewer.add_labels(head().labels.copy())
    widget, rng = dock(name), np.random.default_rng(0)
    fields = widget.findChildren((QComboBox, QCheckBox, QSpinBox, QDoubleSpinBox))
    with qtbot.captureExceptions() as raised:
        for field in (fields[i] for i in rng.integers(len(fields), size=150)):
            if isinstance(field, QComboBox):
                field.setCurrentIndex(rng.integers(max(field.count(), 1)))
            else:
                field.toggle() if isinstance(field, QCheckBox) else field.stepBy(
                    rng.choice([-1, 1])
                )
            qtbot.wait(1)
        assert "went wrong" not in wait(widget)
    assert not raised
