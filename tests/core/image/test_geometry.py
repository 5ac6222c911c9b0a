"""One grid from the file to the result, whatever the file's axis order, shear or extent."""

import pickle
from dataclasses import replace
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import SimpleITK
from helpers import AFFINES, affine_of, dice, head, save_nifti
from scipy.spatial.distance import pdist

import nenomimo
from nenomimo import Volume
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.orientation import Orientation

ORIENTATIONS = [
    Orientation(*pair) for pair in product(permutations(range(3)), product((False, True), repeat=3))
]
SCAN, LABELS = head().volume, head().labels


def turned(volume, orientation):
    return Volume(orientation.apply(volume.data), volume.grid.reoriented(orientation))


def cropped(data, box):
    return Volume(data[box], SCAN.grid.cropped(box), "part.nii")


@pytest.mark.parametrize("name", AFFINES)
def test_orientations_against_nibabel(name):
    data, rng = np.arange(24).reshape(2, 3, 4), np.random.default_rng(0)
    for orientation in ORIENTATIONS:
        ours = turned(Volume(data, Grid(data.shape, AFFINES[name])), orientation)
        theirs = nibabel.as_closest_canonical(nibabel.Nifti1Image(np.int16(ours.data), ours.affine))
        canonical = turned(ours, ours.grid.towards(np.eye(3)))
        np.testing.assert_array_equal(canonical.data, theirs.dataobj)
        np.testing.assert_allclose(canonical.affine, theirs.affine, atol=1e-9)
        np.testing.assert_array_equal(orientation.inverse.apply(ours.data), data)
        second = ORIENTATIONS[rng.integers(48)]
        np.testing.assert_array_equal(orientation.then(second).apply(data), second.apply(ours.data))


@pytest.mark.parametrize("orientation", ORIENTATIONS[5::11], ids=str)
def test_a_files_axis_order_changes_no_voxel(orientation):
    scan = head((56, 75, 62), contrast="flair", tumour=True, skull=True).volume
    other = turned(scan, orientation)
    for work in (
        lambda volume: nenomimo.extract_roi(volume).mask,
        lambda volume: nenomimo.segment(volume, k=3).labels,
    ):
        expected = work(scan)
        assert expected.any()
        np.testing.assert_array_equal(work(other), orientation.apply(expected))


def test_sizes_on_a_sheared_grid():
    affine = affine_of([[2, 0, 0], [0, 2, 1.5], [0, 0, 3]])
    scan, labels = (Volume(data, Grid(data.shape, affine)) for data in (SCAN.data, LABELS))
    voxels = np.count_nonzero(LABELS)
    assert nenomimo.segment(scan, model="gmm", k=3).volumes.sum() == pytest.approx(0.012 * voxels)
    table = nenomimo.segment_slices(scan, 0, model="gmm", k=2).table
    np.testing.assert_allclose(table["volume_ml"], 0.012 * np.array(table["voxels"]))
    difference = nenomimo.compare(labels, 0 * LABELS).volume_difference
    assert sum(difference.values()) == pytest.approx(0.012 * voxels)
    part = np.zeros(LABELS.shape, bool)
    part[18:22, 20:26, 18:25] = True
    roi = nenomimo.extract_roi(scan, start=part)
    assert roi.volume == pytest.approx(0.012 * part.sum())
    assert roi.diameter == pytest.approx(pdist(np.argwhere(part) @ affine[:3, :3].T).max())


@pytest.mark.parametrize("shape", [(112, 150, 123), (56, 75, 62), (42, 56, 46)])
def test_find_sees_a_ball_of_20_mm_on_any_grid(shape):
    made = head(shape, contrast="flair")
    places = (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * made.spacing
    ball = np.linalg.norm(places - (70, 120, 122), axis=-1) < 10
    roi = nenomimo.extract_roi(replace(made.volume, data=made.image + 500 * ball))
    assert dice(roi.mask, ball) > 0.8


def test_left_and_right_come_from_the_affine():
    """A round brain is symmetric every way. These two lesions mirror each other along axis 0."""
    at = np.moveaxis(np.indices((61, 61, 61)), 0, -1) * 2.0 - 60
    image = (np.linalg.norm(at, axis=-1) < 58) * np.random.default_rng(0).normal(100, 3, (61,) * 3)
    image += (image > 0) * 13 * np.sin(at[..., 2] / 3)
    pair = np.hypot(np.hypot(np.abs(at[..., 0]) - 25, at[..., 1] - 25), at[..., 2]) < 14
    found = [
        nenomimo.extract_roi(
            Volume(np.where(pair, 144, image), Grid(pair.shape, affine)), strip="off"
        ).candidates
        for affine in (np.diag([2, 2, 2, 1.0]), np.diag([2, 2, 2, 1.0])[[1, 0, 2, 3]])
    ]
    assert found == [0, 2]


@pytest.mark.parametrize("labels", [False, True])
def test_resample_against_itk(tmp_path, labels):
    source = save_nifti(tmp_path / "a.nii", LABELS if labels else SCAN.data, AFFINES["oblique"])
    target = save_nifti(tmp_path / "b.nii", SCAN.data, affine_of(np.eye(3) * 1.37, (-60, 0, 50)))
    ours = nenomimo.resample(nenomimo.read(source), like=nenomimo.read(target))
    kind = SimpleITK.sitkNearestNeighbor if labels else SimpleITK.sitkLinear
    theirs = SimpleITK.Resample(
        SimpleITK.ReadImage(source, SimpleITK.sitkFloat32),
        SimpleITK.ReadImage(target),
        interpolator=kind,
    )
    assert np.count_nonzero(ours.data) > 5000
    assert np.mean(np.abs(ours.data - SimpleITK.GetArrayFromImage(theirs).T) > 0.05) < 1e-4
    assert ours.data.dtype == (np.uint8 if labels else np.float32)
    np.testing.assert_array_equal(ours.affine, nenomimo.read(target).affine)


def test_a_cropped_mask_seeds_or_start_is_placed_with_a_note():
    box, mask = np.s_[8:30, 10:44, 9:33], np.zeros_like(LABELS)
    mask[box] = LABELS[box]
    seeds = mask * (np.random.default_rng(0).random(mask.shape) < 0.05)
    for work, data in (
        (lambda x: nenomimo.segment(SCAN, mask=x, model="gmm", k=3), mask),
        (lambda x: nenomimo.segment_slices(SCAN, 0, mask=x, model="gmm", k=3), mask),
        (lambda x: nenomimo.segment(SCAN, seeds=x), seeds),
        (lambda x: nenomimo.extract_roi(SCAN, start=x), mask == 3),
    ):
        placed, whole = work(turned(cropped(data, box), ORIENTATIONS[21])), work(data)
        name = "labels" if hasattr(whole, "labels") else "mask"
        np.testing.assert_array_equal(getattr(placed, name), getattr(whole, name))
        (note,) = pickle.loads(pickle.dumps([x for x in placed.notes if x not in whole.notes]))
        assert (note.kind, note.doubtful, "another grid" in note) == ("placed", False, True)


def test_compare_counts_what_lies_beyond_cropped_labels():
    box, part = np.s_[8:30, 10:44, 9:33], np.zeros_like(LABELS)
    part[box] = LABELS[box]
    whole, expected = (
        Volume(LABELS, SCAN.grid),
        nenomimo.compare(part, LABELS, spacing=SCAN.spacing),
    )
    for pair in ((cropped(LABELS, box), whole), (whole, cropped(LABELS, box))):
        found = nenomimo.compare(*pair)
        assert found.dice == expected.dice
        assert found.hausdorff95 == pytest.approx(expected.hausdorff95)
        assert found.disagreement.shape == pair[0].data.shape


def test_a_mask_that_misses_the_scan_is_told_from_it_by_its_folder(tmp_path):
    for folder, origin in (("scans", 0), ("masks", 500)):
        (tmp_path / folder).mkdir()
        save_nifti(tmp_path / folder / "p1.nii", LABELS, affine_of(np.eye(3), origin))
    scan, mask = (nenomimo.read(tmp_path / folder / "p1.nii") for folder in ("scans", "masks"))
    for work in (
        lambda: nenomimo.segment(scan, mask=mask),
        lambda: nenomimo.compare(scan, mask),
        lambda: nenomimo.resample(mask, like=scan),
    ):
        with pytest.raises(ValueError, match=r"masks/p1.nii and .* scans/p1.nii do not overlap"):
            work()


@pytest.mark.parametrize(("name", "box"), [("a.nii", np.s_[:]), ("a.nrrd", np.s_[4:30, 3:, 2:])])
def test_labels_from_itk_lie_on_a_scan_that_it_places_elsewhere(tmp_path, name, box):
    image = nibabel.Nifti1Image(LABELS, affine_of(np.eye(3), 7))
    image.set_qform(np.eye(4), 1)
    image.set_sform(affine_of(np.eye(3), 7), 2)
    nibabel.save(image, tmp_path / "scan.nii")
    SimpleITK.WriteImage(SimpleITK.ReadImage(tmp_path / "scan.nii")[box], tmp_path / name)
    found = nenomimo.resample(
        nenomimo.read(tmp_path / name), like=nenomimo.read(tmp_path / "scan.nii")
    )
    np.testing.assert_array_equal(found.data[box], LABELS[box])


def test_a_result_is_written_on_its_own_grid(tmp_path):
    scan = nenomimo.read(save_nifti(tmp_path / "scan.nii", SCAN.data, AFFINES["oblique"]))
    for result in (
        nenomimo.segment(scan, model="gmm", k=3),
        nenomimo.segment_slices(scan, 1, model="gmm", k=2),
        nenomimo.extract_roi(scan, start=LABELS == 3),
    ):
        nenomimo.write(tmp_path / "a.nii", result)
        np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").affine, scan.affine)
