"""Where layers lie, and which scan a layer belongs to."""

from dataclasses import replace
from functools import cache
from itertools import permutations, product
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.transforms import CompositeAffine

from nenomimo.core.errors import InputError, size_text
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.upright import Upright
from nenomimo.core.kernels.jit import Array
from nenomimo.io.files import read
from nenomimo.io.formats import format_of, is_dicom
from nenomimo.plugin.layers.cases import CASE, PATH

GRID = "nenomimo_grid"  # the key in a layer's metadata of its file's geometry


def full_data(layer: Layer) -> Any:
    """A layer's array at full resolution, still lazy if it was."""
    return layer.data[0] if layer.multiscale else layer.data


def path_of(layer: Layer) -> Path | None:
    """The file that a layer was read from."""
    path = layer.source.path or layer.metadata.get(PATH)
    return Path(path).resolve() if path else None


def spatial_shape(layer: Layer) -> tuple[int, ...]:
    """The shape of one frame, without colour."""
    return tuple(full_data(layer).shape[: layer.ndim][-3:])


def placement(layer: Layer, ndim: int = 3) -> dict[str, Any]:
    """The arguments that lay a new layer exactly over the last axes of this one."""
    axes = list(range(layer.ndim))[-ndim:]
    own = CompositeAffine(layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear)
    own = own.set_slice(axes)
    return {
        **{name: getattr(own, name) for name in ("scale", "translate", "rotate", "shear")},
        "affine": layer.affine.set_slice(axes).affine_matrix,
        "units": layer.units[-ndim:],
        "axis_labels": layer.axis_labels[-ndim:],
        "metadata": {key: value for key, value in layer.metadata.items() if key in (GRID, CASE)},
    }


def _in_world(layer: Layer, points: Any) -> Array:
    """Where spatial indices lie: in mm, or in the layer's own units if they are not lengths."""
    ndim = min(layer.ndim, 3)
    world = [layer.data_to_world((0,) * (layer.ndim - ndim) + tuple(p))[-ndim:] for p in points]
    return np.array(world) * (_millimetres(layer) or 1)


def _millimetres(layer: Layer) -> tuple[float, ...] | None:
    return _in_millimetres(tuple(layer.units[-3:]))


@cache  # pint takes a millisecond, and every click asks many times
def _in_millimetres(units: tuple[Any, ...]) -> tuple[float, ...] | None:
    lengths = all(unit.is_compatible_with("mm") for unit in units)
    return tuple((1 * unit).m_as("mm") for unit in units) if lengths else None


def _corners(layer: Layer) -> Array:
    return _in_world(layer, product(*((0, n) for n in spatial_shape(layer))))


def shown_grid(layer: Layer) -> Grid:
    """The grid that a layer's transforms and units describe, with no place in a scanner."""
    shape = spatial_shape(layer)
    points, plain = (
        _in_world(layer, np.vstack([np.zeros(len(shape)), np.eye(len(shape))])),
        Grid.plain(shape),
    )
    affine = plain.affine.copy()
    affine[:3, : len(shape)] = plain.steps @ (points[1:] - points[0]).T
    return replace(plain, affine=affine, calibrated=_millimetres(layer) is not None)


def layer_grid(layer: Layer) -> Grid:
    """Where a layer's voxels lie, in the order on screen: in its scan's place, if that is known."""
    shown = shown_grid(layer)
    try:
        view = own_view(layer) or _view_beneath(layer)
    except InputError:
        return shown
    if view is None:
        return shown
    rescaled = not np.allclose(shown.spacing, view.shown.spacing, rtol=1e-5)  # by the user
    return replace(
        view.shown.with_spacing(shown.spacing) if rescaled else view.shown,
        calibrated=shown.calibrated,
    )


def overlaps(layer: Layer, other: Layer) -> bool:
    """Whether two layers' voxels coincide on screen."""
    if spatial_shape(layer) != spatial_shape(other):
        return False
    tolerance = 0.05 * min(shown_grid(layer).spacing)
    return bool(np.allclose(_corners(layer), _corners(other), rtol=0, atol=tolerance))


def own_view(layer: Layer) -> Upright | None:
    """How our reader turned the file behind a layer, if it still has that file's shape."""
    grid = layer.metadata.get(GRID)
    view = Upright.of(grid) if isinstance(grid, Grid) else None
    return view if view and view.shown.shape == spatial_shape(layer) else None


def _same_place(first: Upright | None, second: Upright | None) -> bool:
    if first is None or second is None:
        return True
    return first.grid.orientation_from(second.grid) is not None


def same_grid(layer: Layer, other: Layer) -> bool:
    """Whether two layers' voxels are the same places, on screen and in the scanner."""
    return overlaps(layer, other) and _same_place(own_view(layer), own_view(other))


def check_same_grid(layer: Layer, lead: Layer) -> None:
    """Refuse to combine layers whose voxels are not the same places."""
    names = f"the layers '{layer.name}' and '{lead.name}'"
    if spatial_shape(layer) != spatial_shape(lead):
        sizes = " against ".join(size_text(spatial_shape(each)) for each in (layer, lead))
        raise InputError(f"The shapes differ, {sizes}: {names} must be on the same grid.")
    if not same_grid(layer, lead):
        raise InputError(
            f"The sizes match, but {names} lie on different grids: "
            "resample one onto the other first."
        )


def _beneath(layer: Layer) -> tuple[list[Layer], list[Layer]]:
    """The layers that coincide with one: those that it is named after, and all from the top."""
    viewer = napari.current_viewer()
    others = [o for o in (viewer.layers if viewer else ()) if isinstance(o, Image | Labels)]
    beneath = [other for other in others[::-1] if overlaps(layer, other)]
    if case := layer.metadata.get(CASE):
        beneath = [other for other in beneath if other.metadata.get(CASE, case) == case]
    # The New Labels button names a layer after its scan.
    return [other for other in beneath if layer.name.startswith(f"{other.name} - ")], beneath


def _view_beneath(layer: Layer) -> Upright | None:
    for candidates in _beneath(layer):
        if views := [view for view in map(own_view, candidates) if view]:
            if all(_same_place(views[0], view) for view in views):
                return views[0]
            raise InputError(
                f"'{layer.name}' lies over several scans with different geometry: "
                "close those that it does not belong to, and save again."
            )
    return None


def view_for_saving(layer: Layer) -> Upright:
    """The grid to save a layer on: its own file's, or that of the scan beneath it."""
    if view := own_view(layer) or _view_beneath(layer):
        return view
    images = [other for others in _beneath(layer) for other in others if isinstance(other, Image)]
    if not images and (GRID in layer.metadata or set(layer.axis_labels) & {"inferior", "left"}):
        raise InputError(
            f"Cannot tell which scan '{layer.name}' belongs to: open that scan, and save again."
        )
    foreign = (_foreign_view(image) for image in images if image.source.path)
    return next(filter(None, foreign), None) or Upright.of(shown_grid(layer))


def _foreign_view(image: Layer) -> Upright | None:
    """How another reader turned the file behind a layer, found by matching their voxels."""
    path = Path(image.source.path)
    kind = format_of(path)
    if (
        kind is None
        or kind.module == "picture"
        or (path.is_dir() and not any(map(is_dicom, filter(Path.is_file, path.iterdir()))))
    ):
        return None
    volume = read(path, channel=0)
    if not volume.grid.oriented and (shown_grid(image).calibrated or not volume.grid.calibrated):
        return None  # the file knows no more than the layer does
    shown = np.asarray(full_data(image)[(0,) * (image.ndim - 3)])
    shown = shown[..., 0] if image.rgb else shown
    ndim = volume.data.ndim
    for flipped, order in product(product((False, True), repeat=ndim), permutations(range(ndim))):
        view = Upright(volume.grid, Orientation(order, flipped))
        turned = view.orientation.apply(volume.data).squeeze()
        if turned.shape == shown.squeeze().shape and np.allclose(
            turned, shown.squeeze(), 1e-4, 0, True
        ):
            return view
    raise InputError(
        f"'{image.name}' no longer matches {path.name}, so its place in the scanner is unknown: "
        "open the scan with Nenomimo, and copy the labels to it, or save with napari's own writer."
    )
