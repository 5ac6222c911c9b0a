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


def save_segments(path, overlapping=False):
    """A segmentation as 3D Slicer saves one, with an empty segment. Return its voxels."""
    import nrrd

    layers = np.zeros((2, 20, 22, 24), np.uint8)
    layers[0, 2:12, 2:12, 2:12], layers[1, 5:9, 5:9, 5:9] = 1, 1
    header = {"space": "left-posterior-superior", "space origin": np.ones(3)}
    header |= {"space directions": np.diag([1.0, 2, 3]), "kinds": ["domain"] * 3}
    if overlapping:
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
        header["kinds"].insert(0, "list")
    header["Segmentation_ConversionParameters"] = "Smoothing factor|0.5|Range: 0 to 1&"
    places = [(1, 0), (1, 1) if overlapping else (2, 0), (7, 0)]
    for i, (name, (label, layer)) in enumerate(zip(("@", "Core", "Empty"), places, strict=True)):
        fields = {"ID": f"2.25.{i}", "Name": name, "LabelValue": label, "Layer": layer}
        fields |= {"Color": f"0.501961 {i / 4:g} 1", "Tags": "TerminologyEntry:SCT^4147007^Mass|"}
        fields["Extent"] = "0 19 0 21 0 23" if i < 2 else "0 -1 0 -1 0 -1"
        header |= {f"Segment{i}_{key}": str(value) for key, value in fields.items()}
    data = layers if overlapping else layers.sum(axis=0, dtype=np.uint8)
    nrrd.write(str(path), data, header)
    path.write_bytes(path.read_bytes().replace(b":=@", ":=Œdème 水肿".encode(), 1))
    return data


def pairs_in(path):
    """The keys and values in a NRRD's header."""
    lines = path.read_bytes().split(b"\n\n")[0].decode().splitlines()
    return dict(line.split(":=", 1) for line in lines if ":=" in line)


@cache
def brain(contrast="t1", step=(2.0, 2.0, 2.0), seed=0, tumour=False, bias=0.0):
    """The atlas's brain, bent, shrunk and tilted. Labels are 1 CSF, 2 grey, 3 white, 4 tumour."""
    from scipy import ndimage

    from nenomimo.core.anatomy.atlas import atlas
    from nenomimo.core.phantoms import bias_field, rician

    rng, maps, shape = np.random.default_rng(seed), atlas(), (88, 104, 88)
    grid = nenomimo.Grid(shape, affine_of(2 * np.eye(3), (-87, -120, -80)))
    turn = Rotation.from_rotvec(rng.normal(0, 0.08, 3)).as_matrix() * (1.1, 1.05, 1.12)
    places = grid.places(np.moveaxis(np.indices(shape), 0, -1))
    mni = places @ turn.T + 2 * np.sin(places[..., ::-1] / 17 + rng.uniform(0, 6, 3))
    at = np.moveaxis((mni - maps.grid.affine[:3, 3]) / 2, -1, 0)
    grey, white, inside = (ndimage.map_coordinates(x, at, order=1) for x in maps[1:4])
    labels = (1 + np.argmax([1 - grey - white, grey, white], axis=0)) * (inside > 0.5)
    labels[np.linalg.norm(places - (30, 10, 25), axis=-1) < 22 * tumour] = 4
    levels = {"t1": (25, 70, 100, 180), "t2": (250, 125, 90, 200), "flair": (20, 120, 100, 210)}
    signal = ndimage.gaussian_filter(np.take((0.0, *levels[contrast]), labels), 0.4)
    image = rician(signal * bias_field(labels > 0, bias, rng), 3, np.random.default_rng(seed))
    made = nenomimo.Volume(np.float32(image * (labels > 0)), grid, contrast)
    if step != (2, 2, 2):
        image = ndimage.uniform_filter(made.data, np.rint(np.divide(step, 2)).astype(int))
        coarse = np.floor_divide(np.multiply(shape, 2), step).astype(int).tolist()
        like = nenomimo.Grid(tuple(coarse), grid.with_spacing(step).affine)
        labels = nenomimo.resample(nenomimo.Volume(labels, grid), like=like, labels=True).data
        image = nenomimo.resample(nenomimo.Volume(image, grid), like=like).data
        made = nenomimo.Volume(image * (labels > 0), like, contrast)
    return made, labels


def save_patients(folder, seed=0):
    """A, B and C, each with a FLAIR and a T1 after contrast, all on one grid."""
    for number, name in enumerate("ABC", seed):
        (folder / name).mkdir(parents=True)
        for contrast in ("flair", "t1ce"):
            made = head(contrast=contrast, tumour=True, seed=number)
            nenomimo.write(folder / name / f"{contrast}.nii", made.volume, labels=False)
    return folder
