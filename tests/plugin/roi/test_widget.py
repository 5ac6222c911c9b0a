import numpy as np
import pytest
from helpers import dice, head
from mouse import RIGHT, canvas_of, drag
from napari.utils.key_bindings import coerce_keybinding
from qtpy.QtCore import Qt
from scipy import ndimage

import nenomimo
from nenomimo.core.image.boxes import bounding_box
from nenomimo.plugin.layers.volumes import layers_of
from nenomimo.plugin.roi.canvas import LASSO, REGION
from nenomimo.plugin.roi.tools import SHORTCUTS

CASE = head((56, 75, 62), contrast="flair", tumour=True)


@pytest.fixture
def image(viewer):
    data, arguments, _ = layers_of(CASE.volume)[0]
    return viewer.add_image(data, **arguments)


@pytest.fixture
def truth():
    return CASE.tumour


@pytest.fixture
def centre(truth):
    return tuple(round(at) for at in ndimage.center_of_mass(truth))


@pytest.fixture
def widget(dock, image, viewer, qtbot):
    made = dock("Extract ROI")
    qtbot.wait(50)
    viewer.reset_view()
    return made


@pytest.fixture
def press(widget, wait):
    def click(name):
        widget.buttons[name].native.click()
        return wait(widget)

    return click


@pytest.fixture
def mouse(viewer, image, widget, wait):
    def gesture(*voxels, **options):
        drag(viewer, image, *voxels, **options)
        return wait(widget)

    return gesture


def test_find_accept_and_undo_in_the_target(viewer, widget, press, truth, image):
    assert "Candidate 1 of" in press("Find")
    assert "mL, longest diameter" in widget.runner.status
    mask = widget.roi.mask
    assert dice(mask, truth) > 0.85
    assert truth[round(image.world_to_data(viewer.dims.point)[0])].any()
    np.testing.assert_array_equal(widget.canvas.layer.data == REGION, mask)

    earlier = np.zeros(truth.shape, np.uint8)
    earlier[:, :45] = 4
    target = viewer.add_labels(
        earlier.copy(), scale=image.scale, translate=image.translate, units="mm"
    )
    widget.target.layer.value, widget.target.label.value = target, 5
    assert "kept their other labels" in press("Accept")
    np.testing.assert_array_equal(target.data, np.where(earlier, 4, 5 * mask))
    assert (widget.roi, widget.target.label.value) == (None, 5)
    assert not widget.canvas.layer.data.any()
    target.undo()
    np.testing.assert_array_equal(target.data, earlier)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1)])
def test_a_box_on_one_slice_takes_the_whole_tumour(
    viewer, widget, press, mouse, truth, centre, order
):
    viewer.dims.order = order
    viewer.reset_view()
    box = bounding_box(truth)
    first, last = [side.start - 2 for side in box], [side.stop + 1 for side in box]
    first[order[0]] = last[order[0]] = centre[order[0]]
    press("Box")
    camera = viewer.scene.camera.center
    mouse(first, last)
    assert dice(widget.roi.mask, truth) > 0.85
    assert viewer.scene.camera.center == camera
    assert [widget.prompts.box[axis].start for axis in order[1:]] == [first[a] for a in order[1:]]


def test_lassos_fill_in_depth_and_the_right_button_cuts_out(widget, press, mouse, truth, centre):
    z, y, x = centre
    turns = np.linspace(0, 2 * np.pi, 12)
    loop = np.column_stack([0 * turns, 8 * np.cos(turns), 6 * np.sin(turns)])
    press("Lasso")
    assert "lasso is empty" in mouse(centre)
    mouse(*(centre + loop))
    assert dice(widget.roi.mask, truth) > 0.75
    np.testing.assert_array_equal(widget.canvas.layer.data[z] == LASSO, widget.prompts.lassos[0, z])
    before = widget.roi.mask
    mouse(*((z + 2, y, x) + loop / 3), button=RIGHT)
    assert (before[z + 2, y, x], widget.roi.mask[z + 2, y, x]) == (True, False)
    assert widget.roi.mask[z + 2, y + 5, x]
    press("Undo")
    np.testing.assert_array_equal(widget.roi.mask, before)


def test_a_second_view_sets_the_depth_of_the_box(viewer, widget, press, mouse):
    press("Box")
    widget.depth.value = 12
    mouse((25, 35, 35), (25, 58, 52))
    assert widget.prompts.box == np.s_[23:28, 35:59, 35:53]
    viewer.dims.order = (1, 0, 2)
    viewer.reset_view()
    mouse((17, 45, 33), (34, 45, 52))
    assert widget.prompts.box == np.s_[17:35, 35:59, 33:53]


def test_clicks_scribbles_growth_and_undo(widget, press, mouse, wait, truth, centre):
    press("Inside")
    mouse(centre)
    first = widget.roi.mask
    np.testing.assert_array_equal(first, nenomimo.extract_roi(CASE.volume, inside=[centre]).mask)
    assert truth[first].mean() > 0.9  # the tumour, or the core that was clicked
    assert first[CASE.labels == 6].all()
    z, y, x = centre
    mouse((z, y + 4, x - 2), (z, y + 4, x + 2), button=RIGHT)
    assert first[z, y + 4, x - 2 : x + 3].all()
    assert not widget.roi.mask[z, y + 4, x - 2 : x + 3].any()
    assert widget.roi.mask[centre]
    before = widget.roi.voxels
    for distance in (1, 2, 4):
        widget.grow.value = distance
    wait(widget)
    assert widget.roi.voxels > before
    press("Undo")
    assert (widget.roi.voxels, widget.grow.value) == (before, 0)
    press("Undo")
    np.testing.assert_array_equal(widget.roi.mask, first)


def test_quick_clicks_are_all_obeyed_before_accept(viewer, image, widget, press, centre):
    press("Inside")
    points = [centre, (28, 20, 20), (28, 24, 38)]
    for point in [points[0], (28, 1, 1), *points[1:]]:  # one of them misses the brain
        drag(viewer, image, point)
    press("Accept")
    assert all(widget.target.layer.value.data[point] == 1 for point in points)
    assert viewer.layers.selection.active is widget.canvas.layer
    assert widget.roi is None


def test_a_tool_takes_the_mouse_back_from_another_layer(
    viewer, image, widget, press, mouse, centre
):
    press("Inside")
    viewer.layers.selection.active = image
    assert not widget.buttons["Inside"].native.isChecked()
    press("Inside")
    mouse(centre)
    assert widget.roi.mask[centre]


def test_mistakes_leave_the_outline(widget, press, mouse, centre):
    press("Find")
    before = widget.canvas.layer.data.copy()
    press("Inside")
    assert "outside the image or its mask" in mouse((28, 1, 1))
    assert "outside the image or its mask" in mouse((28, 30, -3))
    press("Box")
    assert "box is empty" in mouse(centre)
    assert "box is empty" in mouse((28, 0, 0), (28, 4, 4))
    np.testing.assert_array_equal(widget.canvas.layer.data, before)


def test_pick(viewer, image, widget, press, mouse, truth, centre):
    classes = truth * np.uint8(2)
    classes[28, 20:23, 20:23], classes[28, 30:33, 20:23] = 2, 3
    widget.classes.value = viewer.add_labels(
        classes, scale=image.scale, translate=image.translate, units="mm"
    )
    for tool, expected in (("Part", truth), ("Class", classes == 2)):
        press(tool)
        mouse(centre)
        np.testing.assert_array_equal(widget.roi.mask, expected)
    press("Clear")
    press("Brightest")
    np.testing.assert_array_equal(widget.roi.mask, classes == 2)
    widget.classes.value = None
    press("Brightest")
    paper = nenomimo.segment(image.data, model="msnburr")
    np.testing.assert_array_equal(widget.roi.mask, paper.labels == paper.k)


def test_pick_follows_a_mask_that_is_painted(viewer, image, widget, press):
    mask = widget.mask.value = viewer.add_labels(
        (image.data > 0).astype(np.uint8), scale=image.scale, translate=image.translate, units="mm"
    )
    press("Brightest")
    mask.data[ndimage.binary_dilation(widget.roi.mask, iterations=2)] = 0
    press("Brightest")
    paper = nenomimo.segment(image.data, mask=mask.data, model="msnburr")
    np.testing.assert_array_equal(widget.roi.mask, paper.labels == paper.k)


def test_roi_images_add_up_to_the_scan(viewer, image, widget, press):
    assert press("Add ROI images") == "There is no outline yet."
    press("Find")
    press("Add ROI images")
    outside, inside = (layer.data for layer in viewer.layers[-2:])
    np.testing.assert_array_equal(inside, image.data * widget.roi.mask)
    np.testing.assert_array_equal(inside + outside, image.data)


def test_shortcuts_work_and_are_not_naparis(viewer, image, widget, qtbot, wait):
    from napari._app_model import get_app_model
    from napari.settings import get_settings

    taken = {key for keys in get_settings().shortcuts.shortcuts.values() for key in keys}
    taken |= {rule.keybinding for rule in get_app_model().keybindings}
    assert len(taken) > 40
    assert not taken & {coerce_keybinding(key) for key in SHORTCUTS.values()}
    for key in (Qt.Key.Key_F, Qt.Key.Key_Return):
        qtbot.keyClick(canvas_of(viewer).native, key, Qt.KeyboardModifier.ShiftModifier)
    wait(widget)
    assert widget.target.layer.value.data.any()


def test_other_contrasts_change_the_outline(viewer, image, widget, press, wait):
    press("Find")
    alone = widget.roi.mask
    data, arguments, _ = layers_of(head(CASE.image.shape, contrast="t1ce", tumour=True).volume)[0]
    widget.contrasts.chosen = [viewer.add_image(data, **arguments)]
    wait(widget)
    assert 0.8 < dice(alone, widget.roi.mask) < 1
    viewer.layers.remove("phantom t1ce")
    wait(widget)
    np.testing.assert_array_equal(widget.roi.mask, alone)


def test_closing_the_dock_keeps_the_outline_and_frees_the_keys(viewer, widget, press):
    press("Find")
    mask = widget.roi.mask
    viewer.window.remove_dock_widget(widget)
    np.testing.assert_array_equal(viewer.layers[-1].data, mask)
    assert viewer.layers[-1].editable
    assert not viewer.keymap


def test_prompts_do_not_follow_to_the_next_patient(viewer, image, widget, press):
    for name in ("Find", "Accept", "Find"):
        press(name)
    mask = widget.roi.mask
    viewer.add_image(
        image.data[..., ::-1], scale=image.scale, translate=image.translate, units="mm"
    )
    viewer.layers.remove(image)
    assert widget.prompts.empty
    assert widget.target.layer.value is None
    np.testing.assert_array_equal(viewer.layers["outline, not accepted"].data, mask)
