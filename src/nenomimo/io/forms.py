"""NIfTI's qform and sform. nibabel and ITK choose between them differently.

`Grid.header` keeps both as plain numbers, so that labels lie on their scan for either library.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np

from nenomimo.core.image.grid import Grid
from nenomimo.core.kernels.jit import Array

Forms = dict[str, Any]

_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by unit code; millimetres and "unknown" need no factor
_SCANNER = 1  # the code of a form in the scanner's own space
_SQUARE = 1e-4  # the cosine between two axes, past which ITK will not use an sform


def forms_of(header: Any) -> Forms:
    """The geometry in a NIfTI header. Its free text is left behind: it may name the patient."""
    return {name: header[name].tolist() for name in _FIELDS} | {"second": header.sizeof_hdr > 348}


def grid_from_forms(forms: Forms, shape: tuple[int, ...]) -> Grid:
    """The grid as nibabel sees it, in mm."""
    return _with_forms(Grid(shape, _nibabel_affine(forms, shape)), forms)


def forms_for(grid: Grid) -> Forms:
    """Those that a grid was read with, unless its affine has been changed since. Else new ones."""
    if kept := _kept(grid):
        return kept
    return _made(grid, grid.affine, "scanner")


def with_itk_affine(grid: Grid, affine: Array) -> Grid:
    """A grid from a format that ITK places at another affine than nibabel does."""
    return _with_forms(grid, _made(grid, affine, "aligned"))


def itk_affine(grid: Grid) -> Array:
    """Where ITK puts the voxels of the file that a grid was read from."""
    if not (forms := _kept(grid)):
        return grid.affine
    header = _header(forms, grid.shape)
    sizes, qform_code, sform_code = forms["pixdim"][1:4], forms["qform_code"], forms["sform_code"]
    sform = header.get_sform()
    if sform_code and is_square(sform) and (sform_code == _SCANNER or not qform_code):
        sform[:3, :3] *= np.where(sizes, sizes, 1) / np.linalg.norm(sform[:3, :3], axis=0)
        return _in_mm(sform, forms)
    if qform_code:
        with suppress(ValueError, nibabel.spatialimages.HeaderDataError):  # it is no rotation
            return _in_mm(header.get_qform(), forms)
    if sform_code:  # ITK cannot read that file at all
        return grid.affine
    return _in_mm(np.diag([-sizes[0], -sizes[1], sizes[2], 1.0]), forms)


def is_square(affine: Array) -> bool:
    """Whether the axes are at right angles, as ITK needs those of a NIfTI to be."""
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return bool(np.abs(directions.T @ directions - np.eye(3)).max() < _SQUARE)


def nifti_can_hold(grid: Grid) -> bool:
    """Whether ITK would put a NIfTI on this grid where it puts the scan, to a tenth of a voxel."""
    if _kept(grid):
        return True
    seen = itk_affine(replace(grid, header=forms_for(grid)))
    drift = (np.linalg.inv(grid.affine) @ seen - np.eye(4))[:3, : len(grid.shape)]
    return bool((np.abs(drift) @ grid.shape).max() < 0.1)


def _with_forms(grid: Grid, forms: Forms) -> Grid:
    grid = replace(grid, header=forms)
    if np.allclose(seen := itk_affine(grid), grid.affine, atol=1e-3):
        return grid
    return replace(grid, to_itk=seen @ np.linalg.inv(grid.affine))


def _nibabel_affine(forms: Forms, shape: tuple[int, ...]) -> Array:
    return _in_mm(_header(forms, shape).get_best_affine(), forms)


def _kept(grid: Grid) -> Forms | None:
    if not grid.header:
        return None
    stored = _nibabel_affine(grid.header, grid.shape)
    return grid.header if np.allclose(stored, grid.affine, rtol=1e-6, atol=1e-6) else None


def _made(grid: Grid, qform: Array, sform_code: str) -> Forms:
    header = nibabel.Nifti2Header()  # which holds doubles
    header.set_qform(qform, "scanner")
    header.set_sform(grid.affine, sform_code)
    header.set_xyzt_units("mm" if grid.calibrated else "unknown")
    return forms_of(header) | {"second": False}


def _header(forms: Forms, shape: tuple[int, ...]) -> Any:
    header = nibabel.Nifti2Header()
    header.set_data_shape(shape)
    header.quaternion_threshold = nibabel.Nifti1Header.quaternion_threshold
    for name in _FIELDS:
        header[name] = forms[name]
    return header


def _in_mm(affine: Array, forms: Forms) -> Array:
    factor = _MILLIMETRES.get(forms["xyzt_units"] % 8, 1.0)
    return np.diag([factor, factor, factor, 1.0]) @ affine
