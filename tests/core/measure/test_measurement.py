import csv
from itertools import combinations

import numpy as np
import pytest
import SimpleITK
from helpers import AFFINES, affine_of, head
from scipy import ndimage
from scipy.spatial.transform import Rotation

import nenomimo
from nenomimo.cli import main
from nenomimo.core.anatomy.midplane import mid_plane
from nenomimo.core.image.orientation import Orientation


def turn(*angles):
    return Rotation.from_euler("xyz", angles, degrees=True).as_matrix()


def centred(steps, shape):
    return nenomimo.Grid(shape, affine_of(steps, -np.dot(steps, np.subtract(shape, 1) / 2)))


def places(grid):
    return grid.places(np.moveaxis(np.indices(grid.shape), 0, -1))


def balls(grid, *given):
    distances = [np.linalg.norm(places(grid) - centre, axis=-1) < r for *centre, r in given]
    return nenomimo.Volume(np.any(distances, axis=0).astype(np.uint8), grid)


@pytest.mark.parametrize(
    "steps",
    [
        np.diag([0.8, 0.8, 3]),
        np.array([[0, 0, 1.2], [-1, 0, 0], [0, -1, 0]]),
        turn(35, -20, 10),
        turn(90, 0, 0) * (1, 1, 1.5),
    ],
    ids=["axial", "sagittal", "oblique", "coronal"],
)
def test_an_ellipsoid_that_is_longest_from_head_to_foot(steps):
    grid = centred(steps, (110, 110, 101))
    inside = np.square((places(grid) - (10, 0, 0)) @ turn(0, 0, 30) / (25, 14, 40)).sum(-1) < 1
    found = nenomimo.measure(nenomimo.Volume(inside, grid))
    row = {name: cells[0] for name, cells in found.table.items()}
    assert row["volume_ml"] == pytest.approx(4 / 3 * np.pi * 25 * 14 * 40 / 1000, rel=0.01)
    sizes = [row[f"{name}_mm"] for name in ("long_axis", "short_axis", "diameter_3d")]
    np.testing.assert_allclose(sizes, (50, 28, 80), atol=1.3 + (steps[2, 2] == 3))
    assert row["product_mm2"] == sizes[0] * sizes[1]
    np.testing.assert_allclose([row[f"centre_{a}_mm"] for a in "xyz"], (10, 0, 0), atol=0.1)
    long, short = np.diff(found.axes[0], axis=1)[:, 0]
    assert (long @ short, np.ptp(found.axes[0, ..., 2])) == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_against_simpleitk_and_a_naive_search(tmp_path, seed):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=(24, 22, 12)), 1.5)
    grid = nenomimo.Grid(noise.shape, AFFINES["axial"])
    labels, image = (nenomimo.Volume(x, grid) for x in (np.uint8(noise > 0.07), noise))
    for name, volume in (("a.nii", labels), ("b.nii", image)):
        nenomimo.write(tmp_path / name, volume)
    parts = SimpleITK.ConnectedComponent(SimpleITK.ReadImage(tmp_path / "a.nii"), True)
    theirs = SimpleITK.LabelIntensityStatisticsImageFilter()
    theirs.ComputeFeretDiameterOn()
    theirs.Execute(parts, SimpleITK.ReadImage(tmp_path / "b.nii"))
    table, numbers = (
        nenomimo.measure(labels, [image], True).table,
        SimpleITK.GetArrayFromImage(parts).T,
    )
    assert table["voxels"] == sorted(map(theirs.GetNumberOfPixels, theirs.GetLabels()))[::-1]
    for n in theirs.GetLabels():
        at = np.argmin(np.abs(np.subtract(table["image1_mean"], theirs.GetMean(n))))
        names = ["volume_ml", "diameter_3d_mm", "image1_max", *(f"centre_{a}_mm" for a in "xyz")]
        expected = [
            theirs.GetPhysicalSize(n) / 1000,
            theirs.GetFeretDiameter(n),
            theirs.GetMaximum(n),
        ]
        expected += [*np.multiply(theirs.GetCentroid(n), (-1, -1, 1))]
        np.testing.assert_allclose([table[name][at] for name in names], expected, atol=1e-6)
        sections = (ndimage.label(x, np.ones((3, 3))) for x in np.moveaxis(numbers == n, 2, 0))
        points = (
            np.argwhere(x == i + 1) * (1, 1.25) for x, count in sections for i in range(count)
        )
        longest = max(
            (np.hypot(*(a - b)) for x in points for a, b in combinations(x, 2)), default=0
        )
        assert table["long_axis_mm"][at] == pytest.approx(longest)
    way = Orientation.of((2, 0, 1), (True, False, True))
    again = nenomimo.measure(nenomimo.Volume(way.apply(labels.data), grid.reoriented(way))).table
    for name, cells in nenomimo.measure(labels).table.items():
        assert again[name] == pytest.approx(cells)


def test_the_side_follows_a_head_that_lies_askew():
    scan = head((56, 75, 62)).volume
    motion = affine_of(turn(0, 8, 14), (30, 0, 0))
    wide = centred(3 * np.eye(3), (90, 90, 70))
    moved = nenomimo.Volume(scan.data, nenomimo.Grid(scan.data.shape, motion @ scan.affine))
    image = nenomimo.resample(moved, like=wide)
    plane = mid_plane(image.data, wide)
    assert plane.normal @ motion[:3, 0] > np.cos(np.radians(2))
    spots = [
        (*(motion @ (x, y, 0, 1))[:3], r) for x, y, r in ((-14, -60, 9), (12, 60, 7), (0, 0, 5))
    ]
    table = nenomimo.measure(balls(wide, *spots), [image], lesions=True).table
    assert table["side"] == ["left", "right", "both"]


def test_what_has_no_size_or_no_voxels():
    table = nenomimo.measure(np.array([[0, 7, 7, 7], [2**31, 0, 0, 0]])).table
    assert (table["label"], table["long_axis_voxels"]) == ([7, 2**31], [2, 0])
    assert "volume_ml" not in table
    assert nenomimo.measure(np.zeros((4, 4, 4), int)).table["label"] == []
    table = nenomimo.measure(np.full((4, 4, 4), 2), regions="tumour", spacing=(1, 1, 2)).table
    assert table["volume_ml"] == pytest.approx([0.128, 0, 0])
    with pytest.raises(ValueError, match="whole numbers"):
        nenomimo.measure(np.full((3, 3), 0.5))


def test_lesions_are_followed_across_visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan = head((84, 112, 92), skull=True).volume
    before = balls(scan.grid, (30, 0, 0, 10), (-30, 30, 0, 5), (0, -40, 0, 4), (12, -40, 0, 4))
    after = balls(scan.grid, (30, 0, 0, 12), (6, -40, 0, 9), (-30, -20, 20, 6))
    later = nenomimo.Grid(scan.data.shape, affine_of(turn(8, 0, -9), (15, 9, -12)) @ scan.affine)
    nenomimo.write("scan1.nii", scan, labels=False)
    nenomimo.write("scan2.nii", scan.data, like=later, labels=False)
    nenomimo.write("one.nii", before.data, like=scan)
    nenomimo.write("two.nii", after.data, like=later)
    command = ["measure", "two.nii", "scan2.nii", "-o", "a.csv", "--overwrite"]
    assert main([*command, "--since", "one.nii", "scan1.nii"]) == 0
    rows = [*csv.DictReader((tmp_path / "a.csv").read_text().splitlines())]
    assert [(row["status"], row["earlier_parts"]) for row in rows] == [
        *[("matched", "1"), ("gone", "1"), ("matched", "2"), ("new", "0")]
    ]
    assert float(rows[0]["change_percent"]) == pytest.approx(100 * (1.2**3 - 1), abs=8)
    assert main([*command, "--since", "one.nii"]) == 1
    assert main([*command, "--lesions"]) == 0
    rows = [*csv.DictReader((tmp_path / "a.csv").read_text().splitlines())]
    assert [float(row["long_axis_mm"]) for row in rows] == pytest.approx([24, 18, 12], abs=2)
    half = nenomimo.Volume(after.data[:, :, :46], scan.grid.cropped(np.s_[0:84, 0:112, 0:46]))
    assert "out of view" in nenomimo.compare_visits(before, half).table["status"]
