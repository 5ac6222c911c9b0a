"""Rigid alignment of a moved, thick T2 to the patient's T1 after contrast, beside SimpleITK."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from common import Row, parser, table, timed
from scipy.spatial.transform import Rotation

import nenomimo
from nenomimo.core.image.rigid import rigid
from nenomimo.core.kernels.jit import Array

_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def moved(t2: nenomimo.Volume, rng: np.random.Generator) -> tuple[nenomimo.Volume, Array]:
    """In 4 mm slices, turned by up to 15 degrees about each axis and shifted by up to 25 mm."""
    centre = t2.grid.places(np.array(t2.data.shape) / 2)
    turn = Rotation.from_euler("xyz", rng.uniform(-15, 15, 3), degrees=True).as_matrix()
    motion = rigid(turn, centre, centre + rng.uniform(-25, 25, 3))
    turned = nenomimo.Volume(t2.data, nenomimo.Grid(t2.data.shape, motion @ t2.affine))
    data = nenomimo.resample(turned, like=t2, labels=False).data
    data = data[..., : data.shape[2] // 4 * 4].reshape(*data.shape[:2], -1, 4).mean(axis=3)
    affine = t2.affine @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 4, 1.5], [0, 0, 0, 1]]
    return nenomimo.Volume(data, nenomimo.Grid(data.shape, affine)), motion


def as_itk(volume: nenomimo.Volume) -> sitk.Image:
    image, affine = sitk.GetImageFromArray(np.float32(volume.data.T)), _TO_LPS @ volume.affine
    image.SetSpacing(volume.spacing)
    image.SetOrigin(affine[:3, 3].tolist())
    image.SetDirection((affine[:3, :3] / volume.spacing).ravel().tolist())
    return image


def mattes(moving: sitk.Image, fixed: sitk.Image) -> Array:
    """As SimpleITK's own examples set it up: three levels, from the centres of mass."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.02, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 1e-3, 200)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    found = sitk.Euler3DTransform(
        sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform())
    )
    method.SetInitialTransform(found, inPlace=True)
    method.Execute(fixed, moving)
    centre = np.array(found.GetCenter())
    turn = np.reshape(found.GetMatrix(), (3, 3))
    return _TO_LPS @ rigid(turn, centre, centre + found.GetTranslation()) @ _TO_LPS


def error(found: Array, motion: Array, fixed: nenomimo.Volume) -> float:
    """The mean distance over the brain, in mm."""
    places = fixed.grid.places(4 * np.argwhere(fixed.data[::4, ::4, ::4] > 0))
    gap = (found - motion)[:3]
    return float(np.linalg.norm(places @ gap[:, :3].T + gap[:, 3], axis=1).mean())


def patients(data: Path) -> Iterator[Row]:
    for index, folder in enumerate(sorted(data.glob("tumour3d/*/"))):
        fixed, t2 = (nenomimo.read(folder / f"{name}.nii.gz") for name in ("t1ce", "t2"))
        moving, motion = moved(t2, np.random.default_rng(index))
        ours, seconds = timed(partial(nenomimo.align, moving, to=fixed), 3)
        theirs, slow = timed(partial(mattes, as_itk(moving), as_itk(fixed)))
        errors = (error(each, motion, fixed) for each in (ours.transform, theirs))
        yield folder.name + " (held out)" * (index % 3 == 2), *errors, seconds, slow


def heads(data: Path) -> Iterator[Row]:
    """Every pair of whole heads, as the scanner gave them."""
    for first, second in combinations(sorted(data.glob("head/*/")), 2):
        moving, fixed = (nenomimo.read(folder / "image.nii.gz") for folder in (first, second))
        try:
            found = nenomimo.align(moving, to=fixed)
            yield first.name, second.name, found.shift, found.angle, found.agreement
        except nenomimo.InputError:
            yield first.name, second.name, "refused", "", ""


def main() -> None:
    data = parser(__doc__).parse_args().data
    rows = [*patients(data)]
    figures = np.array([row[1:] for row in rows])
    rows += [("median", *np.median(figures, axis=0)), ("worst", *figures.max(axis=0))]
    table(["patient", "error, mm", "SimpleITK's", "seconds", "SimpleITK's"], rows)
    table(["moving", "fixed", "mm", "degrees", "agreement"], heads(data))


if __name__ == "__main__":
    main()
