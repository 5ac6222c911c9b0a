"""Data and checks that several test modules share."""

from functools import cache

import nibabel
import numpy as np
from scipy.spatial.transform import Rotation

import nenomimo

SMALL = (40, 52, 44)


@cache
def head(shape=SMALL, **options):
    made = nenomimo.phantom(shape, **options)
    made.image.flags.writeable = False
    return made


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (first.sum() + second.sum())


def stripes(shape=(30, 36), noise=4.0, seed=0):
    """Three bands at 50, 100 and 150, and their labels."""
    truth = np.broadcast_to(1 + 3 * np.arange(shape[-1]) // shape[-1], shape)
    return np.rint(50 * truth + np.random.default_rng(seed).normal(0, noise, shape)), truth


def affine_of(matrix, origin=(-31.5, 12.25, 40.0)):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = matrix, origin
    return affine


AFFINES = {
    "axial": affine_of(np.diag([1.0, 1.25, 2.0])),
    "oblique": affine_of(
        Rotation.from_euler("xyz", (14, -9, 21), degrees=True).as_matrix() * (-0.9, 1.1, 3)
    ),
    "sagittal": affine_of([[0, 0, 2.5], [-1, 0, 0], [0, -1.2, 0]]),
}


def save_nifti(path, data, affine=AFFINES["axial"]):
    nibabel.save(nibabel.Nifti1Image(data, affine, dtype=data.dtype), path)
    return path


def assert_placed_as_in_itk(volume, image):
    """Every voxel has the value that SimpleITK has at the same place in the scanner."""
    import SimpleITK

    data = volume.data.reshape((*volume.grid.shape, 1)[:3])
    places = nibabel.affines.apply_affine(volume.affine, np.argwhere(data == data)) * (-1, -1, 1)
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    indices = np.linalg.solve(steps, (places - image.GetOrigin()).T)
    np.testing.assert_allclose(indices, indices.round(), atol=0.01)
    assert indices.min() > -0.01
    theirs = SimpleITK.GetArrayFromImage(image).T[*indices.round().astype(int)]
    np.testing.assert_allclose(data[data == data], theirs, rtol=1e-5)
