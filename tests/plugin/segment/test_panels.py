import csv

import dask.array as da
import numpy as np
import pytest
from helpers import head, save_nifti, stripes
from napari.utils.theme import get_theme
from qtpy.QtCore import QPoint, Qt

import nenomimo
from nenomimo.cli import main
from nenomimo.plugin.layers.labels import names_of
from nenomimo.plugin.segment.inputs import EACH_FRAME, EACH_SLICE


@pytest.fixture
def click_k(widget, qtbot, wait):
    def click(k):
        panel = widget.plots["K"]
        widget.tabs.setCurrentWidget(panel)
        qtbot.wait(100)
        x, y = panel.axes.transData.transform((k, widget.result.scores[k]))
        qtbot.mouseClick(
            panel.canvas,
            Qt.MouseButton.LeftButton,
            pos=QPoint(int(x), panel.canvas.height() - int(y)),
        )
        wait(widget)

    return click


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_figures_follow_the_theme_and_the_labels_colours(viewer, widget, run, qtbot, theme):
    viewer.add_image(head().image)
    run(model="fssn")
    viewer.theme = theme
    qtbot.wait(200)
    pixels = np.asarray(widget.plots["Fit"].canvas.buffer_rgba())[..., :3].astype(int)
    assert tuple(pixels[0, 0]) == get_theme(theme).background.as_rgb_tuple()
    for label in (1, 2, 3):
        assert np.abs(pixels - 255 * viewer.layers[-1].get_color(label)[:3]).max(axis=-1).min() < 2
    widget.tabs.setCurrentWidget(widget.plots["Trace"])
    assert "chains" in widget.plots["Trace"].words.text()
    assert len(widget.plots["Trace"].axes.lines) == 12


@pytest.mark.parametrize("name", ["Segment", "Extract ROI", "Compare"])
def test_docks_fit_a_small_screen(viewer, dock, qtbot, name):
    viewer.add_image(head().image)
    made = dock(name)
    qtbot.wait(200)
    assert viewer.window.geometry()[2:] == (1366, 768)
    assert made.verticalScrollBar().maximum() == 0
    assert made.widget().width() <= made.viewport().width()


def test_clicking_a_k_shows_it_and_spares_edits(viewer, widget, run, click_k):
    viewer.add_image(head().image)
    run(model="wscfmm", k=(3, 5))
    click_k(5)
    (_, layer) = viewer.layers
    np.testing.assert_array_equal(
        layer.data, nenomimo.segment(head().image, model="wscfmm", k=5).labels
    )
    assert (len(layer.features), layer.metadata["nenomimo_settings"]["k"]) == (5, (5, 5))
    layer.paint((20, 20, 20), 9)
    click_k(4)
    assert [each.data.max() for each in viewer.layers[1:]] == [9, 4]


def test_the_preview_ends_on_the_newest_request(viewer, widget, qtbot):
    viewer.add_image(head().image)
    widget.form.fields["model"].value = "wscfmm"
    widget.preview.switch.value = True
    for stop in (1, 4, 2, 3):
        widget.preview.sliders["k"].value = stop
    widget.preview.sliders["weight"].value = 24
    viewer.dims.set_current_step(0, 12)
    qtbot.waitUntil(lambda: not widget.preview.busy, timeout=60_000)
    expected = np.zeros_like(head().labels)
    expected[12] = nenomimo.segment(head().image[12], model="wscfmm", k=5, weight=1).labels
    np.testing.assert_array_equal(viewer.layers["preview"].data, expected)
    assert widget.form.settings == nenomimo.Settings(model="wscfmm", k=5, weight=1)
    widget.preview.switch.value = False
    assert len(viewer.layers) == 1


def test_maps(viewer, widget, run, wait):
    image = viewer.add_image(head(bias=0.3).image, scale=(2, 1, 1))
    run()
    assert not widget.map_buttons["Tissue fractions"].enabled
    run(model="adaptive")
    for each in widget.map_buttons.values():
        each.native.click()
        wait(widget)
    assert len(viewer.layers) == 3 + 3 + 1 + 3 + 1 + 1
    np.testing.assert_array_equal(
        viewer.layers["Image fraction 2"].data, widget.result.fractions()[1]
    )
    np.testing.assert_allclose(
        viewer.layers[-1].data * viewer.layers[-2].data, image.data, rtol=1e-5
    )
    assert {tuple(layer.scale) for layer in viewer.layers} == {(2, 1, 1)}


def test_name_merge_export_save_and_reopen(viewer, widget, run, open_scan, choose, tmp_path):
    open_scan(save_nifti(tmp_path / "scan.nii", head().image))
    run(k=4)
    layer, panel = viewer.layers[-1], widget.classes
    before = layer.data.copy()
    widget.tabs.setCurrentWidget(panel)
    panel.table.item(1, 1).setText("=grey <b>")
    for y in (1, 2):
        panel.table.item(y, 0).setSelected(True)
    panel.merge_button.native.click()
    np.testing.assert_array_equal(layer.data, np.where(before == 3, 2, before))
    path = choose(tmp_path / "classes.csv")
    panel.export_button.native.click()
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert [(r["label"], r["name"]) for r in rows] == [("1", ""), ("2", "'=grey <b>"), ("4", "")]
    assert float(rows[1]["volume_ml"]) == pytest.approx(np.sum(layer.data == 2) * 0.0025)
    layer.undo()
    np.testing.assert_array_equal(layer.data, before)

    choose(tmp_path / "scan.nii")
    widget.labels_button.native.click()
    assert "is an open scan" in widget.runner.status
    choose(tmp_path / "labels.nii.gz")
    widget.labels_button.native.click()
    again = open_scan(tmp_path / "labels.nii.gz")
    assert names_of(again) == {2: "=grey <b>"}
    assert again.metadata["nenomimo_settings"] == layer.metadata["nenomimo_settings"]


def test_seeds_give_their_names(viewer, widget, run):
    image, truth = stripes()
    viewer.add_image(image)
    seeds = (8 - truth) * (np.arange(30) == 9)[:, np.newaxis]
    widget.inputs.seeds.value = viewer.add_labels(seeds, features={"index": [7], "name": ["dark"]})
    run(model="adaptive")
    np.testing.assert_array_equal(viewer.layers[-1].data, 8 - truth)
    assert names_of(viewer.layers[-1]) == {7: "dark"}


def test_saved_settings_make_the_same_slices_on_the_command_line(
    viewer, widget, run, open_scan, choose, tmp_path
):
    scan = save_nifti(tmp_path / "scan.nii", head().image)
    open_scan(scan)
    widget.extent.value = EACH_SLICE
    run(model="wscfmm", weight=0.5)
    viewer.layers[-1].save(str(tmp_path / "widget.nii"))
    path, settings = choose(tmp_path / "settings.json"), widget.form.settings
    widget.save_button.native.click()
    assert (
        main(["segment", str(scan), "-o", str(tmp_path / "cli.nii"), "--settings", str(path)]) == 0
    )
    assert (tmp_path / "cli.nii").read_bytes() == (tmp_path / "widget.nii").read_bytes()
    widget.form.settings = nenomimo.Settings()
    widget.load_button.native.click()
    assert widget.form.settings == settings


def test_every_frame_or_the_one_in_view(viewer, widget, run):
    series = np.array([head().image, head(contrast="flair").image])
    expected = nenomimo.segment_frames(series, model="gmm", k=3).labels
    viewer.add_image(series, scale=(5, 1, 1, 1))
    viewer.dims.set_current_step(0, 1)
    run()
    np.testing.assert_array_equal(viewer.layers[-1].data, expected[1])
    widget.extent.value = EACH_FRAME
    run()
    np.testing.assert_array_equal(viewer.layers[-1].data, expected)
    np.testing.assert_array_equal(viewer.layers[-1].scale, (5, 1, 1, 1))


def test_lazy_multiscale_and_grey_rgb_layers(viewer, widget, run):
    image, truth = stripes((64, 96))
    lazy = da.from_array(image, chunks=32)
    for data in ([lazy, lazy[::2, ::2]], np.dstack([image.astype(np.uint8)] * 3)):
        widget.inputs.image.value = viewer.add_image(data)
        run()
        np.testing.assert_array_equal(viewer.layers[-1].data, truth)


@pytest.mark.parametrize("event", ["rename", "delete", "close"])
def test_a_change_in_mid_run(viewer, widget, wait, qtbot, event):
    image = viewer.add_image(head().image, scale=(2, 1, 1))
    widget.run()
    if event == "rename":
        image.name = "other"
    elif event == "delete":
        viewer.layers.remove(image)
    else:
        viewer.window.remove_dock_widget(widget)
        qtbot.wait(1000)
        assert list(viewer.layers) == [image]
        return
    assert "classes in" in wait(widget)
    np.testing.assert_array_equal(viewer.layers[-1].scale, (2, 1, 1))
