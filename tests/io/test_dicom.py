import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from dicoms import PATIENT, save_enhanced, save_series
from helpers import assert_placed_as_in_itk, head

import nenomimo
from nenomimo.cli import main

STACK = head().image[10:22]
SAMPLES = Path(pydicom.__file__).parent / "data/test_files"


def itk_series(folder):
    return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


@pytest.mark.parametrize("compression", [None, pydicom.uid.RLELossless])
def test_a_messy_folder(tmp_path, compression):
    paths = save_series(tmp_path, STACK, compression=compression)
    expected = itk_series(tmp_path)
    (tmp_path / "notes.txt").write_text("stray")
    shutil.copy(SAMPLES / "reportsi.dcm", tmp_path)
    shutil.copy(paths[3], tmp_path / "copy.dcm")
    volume = nenomimo.read(tmp_path)
    assert volume.spacing == pytest.approx((0.9, 1.5, 6))
    np.testing.assert_array_equal(volume.data.T, 2 * STACK - 10)
    assert_placed_as_in_itk(volume, expected)


def test_an_enhanced_file_is_the_same_volume(tmp_path):
    save_series(tmp_path / "classic", STACK)
    volume = nenomimo.read(save_enhanced(tmp_path / "frames.dcm", STACK))
    assert_placed_as_in_itk(volume, itk_series(tmp_path / "classic"))


@pytest.mark.parametrize(
    "name", ["", "_RLE", "_bigendian", "_implicit", "_jp2klossless", "_jpeg_ls_lossless"]
)
def test_compressions(name):
    assert_placed_as_in_itk(
        nenomimo.read(SAMPLES / f"MR_small{name}.dcm"),
        SimpleITK.ReadImage(SAMPLES / "MR_small.dcm"),
    )


def test_lossless_jpeg(tmp_path):
    picture = SimpleITK.GetImageFromArray(STACK[0].astype(np.uint16))
    SimpleITK.WriteImage(picture, tmp_path / "a.dcm", useCompression=True, compressor="JPEG")
    assert (
        pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID
        == pydicom.uid.JPEGLosslessSV1
    )
    np.testing.assert_array_equal(nenomimo.read(tmp_path / "a.dcm").data.squeeze().T, STACK[0])


def test_pydicoms_own_series():
    folder = SAMPLES / "dicomdirtests/98892001/CT5N"
    assert_placed_as_in_itk(nenomimo.read(folder), itk_series(folder))


def test_echoes_are_frames(tmp_path):
    for echo in (2, 1):
        save_series(tmp_path, STACK * echo, EchoNumbers=echo)
    np.testing.assert_array_equal(nenomimo.read(tmp_path, channel=1).data.T, 4 * STACK - 10)


def test_several_series_are_listed_without_the_patient(tmp_path):
    save_series(tmp_path, STACK, 4, SeriesDescription="flair")
    save_series(tmp_path, STACK[:5], 7, SeriesDescription=f"t1 of {PATIENT}")
    with pytest.raises(ValueError, match=r"4: MR flair \(12 x 52 x 44\); 7: MR \(5 x"):
        nenomimo.read(tmp_path)
    assert nenomimo.read(tmp_path, series=7).data.shape == (44, 52, 5)


@pytest.mark.parametrize(
    ("size", "words"), [(None, "missing"), (400, "cut short"), (2000, "cut short")]
)
def test_a_lost_slice(tmp_path, size, words):
    path = save_series(tmp_path, STACK)[5 if size is None else 0]
    path.write_bytes(path.read_bytes()[:size]) if size else path.unlink()
    with pytest.raises(ValueError, match=words):
        nenomimo.read(tmp_path)


@pytest.mark.parametrize("name", ["labels.nii", "labels.nrrd"])
def test_labels_have_the_series_own_axes_and_no_patient(tmp_path, name):
    save_series(tmp_path / "in", STACK)
    assert main(["segment", str(tmp_path / "in"), "-o", str(tmp_path / name)]) == 0
    saved, scan = SimpleITK.ReadImage(tmp_path / name), itk_series(tmp_path / "in")
    for what in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        np.testing.assert_allclose(getattr(saved, what)(), getattr(scan, what)(), atol=1e-4)
    for private in (PATIENT.encode(), b"id-4711"):
        assert private not in (tmp_path / name).read_bytes()
