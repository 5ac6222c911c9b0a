"""Analyze, NIfTI pairs and MINC, through nibabel."""

from pathlib import Path

import nibabel
import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.volume import Volume
from nenomimo.io import nifti
from nenomimo.io.forms import with_itk_affine


def read(path: Path) -> Volume:
    """Read a file, or a header and image of one name."""
    try:
        image = nibabel.load(path, **({} if ".mnc" in path.name.lower() else {"mmap": False}))
        files = [
            Path(image.file_map[k].filename) for k in ("image", "header") if k in image.file_map
        ]
        scaled = getattr(image.dataobj, "slope", 1) != 1
        nifti.check_claim(image.shape, image.get_data_dtype(), files[0], scaled)
    except FileNotFoundError as error:
        raise InputError(
            f"its other half, {Path(error.filename or '.hdr').name}, is missing."
        ) from None
    if isinstance(image, nibabel.AnalyzeImage):
        with nibabel.openers.ImageOpener(files[1]) as file:
            nifti.check_spacing(image.header_class, file.read(image.header.sizeof_hdr))
    if isinstance(image, nibabel.Nifti1Pair):
        return nifti.volume_of(image)
    data = np.asarray(image.dataobj)
    if isinstance(image, nibabel.Minc1Image) and data.ndim > 3:  # MINC puts time first
        return Volume(data, Grid(data.shape[1:], image.affine), frame_axis=0)
    grid = Grid(data.shape[:3], np.asarray(image.affine, float))
    if isinstance(image, nibabel.AnalyzeImage):  # ITK takes its axes for LPS, from the origin
        sizes = np.abs((*image.header.get_zooms(), 1)[:3])
        grid = with_itk_affine(grid, np.diag([*sizes * (-1, -1, 1), 1]))
    return Volume.framed(data, grid)
