import os

import imageio.v3 as iio
import nibabel
import numpy as np
import pytest
import tifffile
from helpers import AFFINES, save_nifti

import nenomimo
from nenomimo.io.atomic import replacing

DATA = np.random.default_rng(0).integers(0, 900, (5, 6, 7)).astype(np.int16)
LABELS = (DATA % 4).astype(np.uint8)


@pytest.mark.parametrize("name", AFFINES)
def test_labels_are_saved_as_integers_on_the_scans_grid(tmp_path, name):
    source = save_nifti(tmp_path / "Scan 1.é.nii.gz", DATA, AFFINES[name])
    volume = nenomimo.read(source.rename(tmp_path / "Scan 1.é.NII.GZ"))
    np.testing.assert_array_equal(volume.data, DATA)
    np.testing.assert_allclose(volume.spacing, nibabel.affines.voxel_sizes(AFFINES[name]), 1e-6)
    nenomimo.write(tmp_path / "labels.nii.gz", LABELS.astype(np.int64), like=volume)
    saved = nibabel.load(tmp_path / "labels.nii.gz")
    assert (saved.get_data_dtype(), saved.dataobj.slope, saved.dataobj.inter) == (np.uint8, 1, 0)
    np.testing.assert_array_equal(saved.affine, volume.affine)
    np.testing.assert_array_equal(saved.dataobj, LABELS)
    assert nenomimo.read(tmp_path / "labels.nii.gz").is_labels


@pytest.mark.parametrize("codes", [(1, 0), (0, 2), (0, 0), (1, 4)])
@pytest.mark.parametrize(("unit", "factor"), [("mm", 1), ("meter", 1000), ("micron", 0.001)])
def test_the_header_geometry_is_copied_and_its_text_is_not(tmp_path, codes, unit, factor):
    image = nibabel.Nifti1Image(DATA, None)
    image.header.set_qform(AFFINES["oblique"], codes[0])
    image.header.set_sform(AFFINES["oblique"], codes[1])
    image.header.set_xyzt_units(unit)
    image.header.set_slope_inter(2, -10)
    image.header["descrip"] = b"private text"
    nibabel.save(image, tmp_path / "scan.nii")
    volume = nenomimo.read(tmp_path / "scan.nii")
    np.testing.assert_array_equal(volume.data, DATA * 2 - 10)
    np.testing.assert_allclose(volume.spacing, np.multiply((0.9, 1.1, 3), factor), 1e-5)
    nenomimo.write(tmp_path / "labels.nii", LABELS, like=volume)
    scan, labels = (nibabel.load(tmp_path / name).header for name in ("scan.nii", "labels.nii"))
    assert (labels["qform_code"], labels["sform_code"]) == codes
    assert labels.get_xyzt_units() == scan.get_xyzt_units()
    np.testing.assert_array_equal(labels.get_best_affine(), scan.get_best_affine())
    assert b"private" not in (tmp_path / "labels.nii").read_bytes()


def test_frames_must_be_picked(tmp_path):
    path = save_nifti(tmp_path / "series.nii", np.stack([DATA, DATA + 1], axis=-1))
    with pytest.raises(ValueError, match="--channel"):
        nenomimo.segment(nenomimo.read(path))
    np.testing.assert_array_equal(nenomimo.read(path, channel=1).data, DATA + 1)
    with pytest.raises(ValueError, match="no channel 2"):
        nenomimo.read(path, channel=2)
    assert nenomimo.read(save_nifti(tmp_path / "one.nii", DATA[..., None])).data.shape == DATA.shape


TIFFS = {
    "imagej": {
        "imagej": True,
        "resolution": (2, 4),
        "metadata": {"axes": "ZYX", "spacing": 3, "unit": "mm"},
    },
    "microns": {
        "imagej": True,
        "resolution": (0.002, 0.004),
        "metadata": {"axes": "ZYX", "spacing": 3000, "unit": "micron"},
    },
    "ome": {
        "ome": True,
        "metadata": {
            "axes": "ZYX",
            "PhysicalSizeX": 500,
            "PhysicalSizeY": 250,
            "PhysicalSizeZ": 3000,
        },
    },
}


@pytest.mark.parametrize("kind", TIFFS)
@pytest.mark.parametrize("output", ["labels.tif", "labels.ome.tif", "labels.nii"])
def test_tiff_spacing_survives(tmp_path, kind, output):
    tifffile.imwrite(tmp_path / "stack.tif", DATA, **TIFFS[kind])
    volume = nenomimo.read(tmp_path / "stack.tif")
    nenomimo.write(tmp_path / output, LABELS, like=volume)
    saved = nenomimo.read(tmp_path / output)
    assert volume.spacing == saved.spacing == (3, 0.25, 0.5)
    assert saved.is_labels
    np.testing.assert_array_equal(saved.data, LABELS)


@pytest.mark.parametrize("depth", [3, 4, 5])
def test_a_plain_tiff_stack_has_no_volume_in_ml(tmp_path, depth):
    options = {"photometric": "rgb", "planarconfig": "separate"} if depth < 5 else {}
    tifffile.imwrite(tmp_path / "stack.tif", DATA[:depth], resolution=(72, 72), **options)
    result = nenomimo.segment(nenomimo.read(tmp_path / "stack.tif"), model="gmm", k=2)
    assert result.labels.shape == (depth, 6, 7)
    assert result.volumes is None
    assert "voxel counts" in result.notes[-1]


@pytest.mark.parametrize(
    ("name", "samples"), [("a.png", 3), ("a.png", 4), ("a.png", 2), ("a.tif", 3), ("a.tif", 4)]
)
def test_grey_saved_as_colour_is_grey(tmp_path, name, samples):
    pixels = np.repeat(DATA[0, ..., None].astype(np.uint8), samples, axis=-1)
    if samples != 3:
        pixels[..., -1] = 255
    iio.imwrite(tmp_path / name, pixels)
    np.testing.assert_array_equal(nenomimo.read(tmp_path / name).data, pixels[..., 0])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.tif"])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_a_truncated_file_gets_one_sentence(tmp_path, name, share, capfd):
    path = tmp_path / name
    nenomimo.write(path, np.random.default_rng(0).random((9, 20, 20), np.float32))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{name}.* cut short"):
        nenomimo.read(path)
    assert not capfd.readouterr().err


def test_missing_empty_and_unknown_files_differ(tmp_path):
    (tmp_path / "empty.nii").touch()
    (tmp_path / "notes.txt").write_text("words")
    for name, words in {
        "gone.nii": "no file",
        "empty.nii": "is empty",
        "notes.txt": "known format",
    }.items():
        with pytest.raises(ValueError, match=words):
            nenomimo.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.bmp", LABELS, "end its name"),
        ("no/a.nii", LABELS, "no folder"),
        ("a.nii", LABELS[1:], "scan is 5 x 6 x 7"),
    ],
)
def test_a_bad_save_writes_nothing(tmp_path, name, data, words):
    volume = nenomimo.read(save_nifti(tmp_path / "scan.nii", DATA))
    with pytest.raises(ValueError, match=words):
        nenomimo.write(tmp_path / name, data, like=volume)
    assert [path.name for path in tmp_path.iterdir()] == ["scan.nii"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_draft_is_as_private_as_its_target_and_no_more(tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "private").touch(0o600)
    with replacing(tmp_path / "private") as draft:
        assert draft.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode
        assert draft.stat().st_mode & 0o777 == 0o600
