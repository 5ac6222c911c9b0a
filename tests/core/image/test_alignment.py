import numpy as np
import pytest
import SimpleITK
from helpers import affine_of, brain, dice, head
from scipy import ndimage
from scipy.spatial.transform import Rotation

import nenomimo
from nenomimo.cli import main
from nenomimo.core.image.interpolation import interpolate
from nenomimo.core.image.rigid import rigid

SHAPE = (84, 112, 92)


def scan(contrast, shape=SHAPE, seed=0):
    return head(shape, contrast=contrast, skull=True, seed=seed).volume


def moved(volume, angles=(9, -12, 7), shift=(14, -20, 8)):
    """The header of a patient who lay otherwise, and that motion."""
    motion = affine_of(Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), shift)
    grid = nenomimo.Grid(volume.grid.shape, motion @ volume.affine)
    return nenomimo.Volume(volume.data, grid, volume.name), motion


def apart(first, second):
    places = np.random.default_rng(0).uniform(-50, 50, (200, 3))
    return np.linalg.norm(
        places @ (first - second)[:3, :3].T + (first - second)[:3, 3], axis=1
    ).mean()


def test_interpolation_against_scipy():
    rng = np.random.default_rng(0)
    maps, points = rng.random((5, 1, 7, 2), np.float32), rng.uniform(-2, 8, (3, 500))
    values, slopes = interpolate(maps, points)

    def at(places):
        planes = np.moveaxis(maps, -1, 0).astype(float)
        return np.array(
            [ndimage.map_coordinates(x, places, order=1, mode="nearest") for x in planes]
        )

    np.testing.assert_allclose(values, at(points), atol=1e-5)
    steps = [(at(points + 1e-6 * way[:, None]) - at(points)) / 1e-6 for way in np.eye(3)]
    np.testing.assert_allclose(slopes, np.stack(steps, axis=1), atol=1e-4)


@pytest.mark.parametrize(
    ("angles", "shift", "part"),
    [
        ((9, -12, 7), (14, -20, 8), slice(0, 42)),
        ((5, 5, -5), (300, -400, 90), slice(0, 42)),
        ((95, 0, 180), (0, 0, 0), slice(0, 42)),
        ((4, -3, 6), (5, 200, 0), slice(6, 22)),
    ],
)
def test_thick_slices_wrong_headers_and_partial_views(angles, shift, part):
    thick = scan("flair", (42, 112, 92))
    grid = thick.grid.cropped((part, slice(0, 112), slice(0, 92)))
    moving, motion = moved(nenomimo.Volume(thick.data[part], grid), angles, shift)
    found = nenomimo.align(moving, to=scan("t1"))
    assert apart(found.transform, motion) < 0.6
    assert found.volume.grid is scan("t1").grid
    assert apart(nenomimo.align(scan("t1"), to=moving).transform, np.linalg.inv(motion)) < 3


def test_against_simpleitk(tmp_path):
    moving, motion = moved(scan("flair"), (4, -3, 5), (4, -5, 3))
    images = []
    for name, volume in (("fixed.nii", scan("t1")), ("moving.nii", moving)):
        nenomimo.write(tmp_path / name, volume, labels=False)
        images.append(SimpleITK.ReadImage(tmp_path / name, SimpleITK.sitkFloat32))
    method, theirs = SimpleITK.ImageRegistrationMethod(), SimpleITK.Euler3DTransform()
    method.SetMetricAsMattesMutualInformation()
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.03, 1)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 1e-3, 300)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(theirs, inPlace=True)
    method.Execute(*images)
    flip = np.diag([-1, -1, 1, 1])
    expected = (
        flip
        @ rigid(np.reshape(theirs.GetMatrix(), (3, 3)), np.zeros(3), theirs.GetTranslation())
        @ flip
    )
    ours = nenomimo.align(moving, to=scan("t1")).transform
    assert apart(ours, motion) < apart(ours, expected) < 1.5


def test_single_slices_are_aligned_in_their_plane():
    fixed, flair = scan("t1", (224, 184)), scan("flair", (168, 138))
    data = ndimage.shift(ndimage.rotate(flair.data, 8, reshape=False, order=1), (4, -3), order=1)
    found = nenomimo.align(nenomimo.Volume(data, flair.grid), to=fixed)
    assert found.angle == pytest.approx(8, abs=0.4)
    assert (
        np.corrcoef(found.volume.data.ravel(), scan("flair", (224, 184)).data.ravel())[0, 1] > 0.93
    )


def test_what_does_not_match_is_refused():
    other, _ = moved(brain("flair")[0])
    for call in (nenomimo.align, lambda x, to: nenomimo.segment([to, x])):
        with pytest.raises(nenomimo.InputError, match="same patient"):
            call(other, to=scan("t1"))
    with pytest.raises(nenomimo.InputError, match="blank"):
        nenomimo.align(nenomimo.Volume(0 * other.data, other.grid), to=scan("t1"))
    with pytest.raises(nenomimo.InputError, match="need"):
        nenomimo.align(other.data, to=scan("t1"))


def test_contrasts_are_aligned_by_default_and_the_first_grid_stays():
    t1, (flair, _) = scan("t1"), moved(scan("flair", (56, 150, 123)))
    result = nenomimo.segment([t1, flair], k=3)
    assert result.grid is t1.grid
    assert np.mean(result.labels == nenomimo.segment([t1, scan("flair")], k=3).labels) > 0.97
    assert [note for note in result.notes if note.kind == "aligned" and "17.0°" in note]
    half = nenomimo.Volume(flair.data[:30], flair.grid.cropped(np.s_[0:30, 0:150, 0:123]))
    partial = nenomimo.segment([t1, half], k=3)
    assert not partial.labels[50:].any()
    assert [note.kind for note in partial.notes if note.doubtful][:1] == ["uncovered"]


def test_the_command_moves_a_scan_or_its_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (moving, motion), truth = moved(scan("flair")), head(SHAPE).labels
    nenomimo.write("t1.nii", scan("t1"), labels=False)
    nenomimo.write("later.nii", moving, labels=False)
    nenomimo.write("drawn.nii", truth, like=moving, record=nenomimo.Record(names={3: "white"}))
    command = ["align", "later.nii", "t1.nii", "-o"]
    assert main([*command, "a.nii", "--transform", "a.txt"]) == 0
    assert main([*command, "b.nii", "--labels", "drawn.nii"]) == 0
    assert main([*command, "t1.nii", "--overwrite"]) == 1
    assert apart(np.loadtxt("a.txt"), motion) < 0.5
    assert not nenomimo.read("a.nii").is_labels
    carried = nenomimo.read("b.nii")
    assert (dice(carried.data == 3, truth == 3) > 0.99, carried.record.names) == (
        True,
        {3: "white"},
    )
