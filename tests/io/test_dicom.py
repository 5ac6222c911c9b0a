import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from dicoms import PATIENT, SAMPLES, save_enhanced, save_image, save_series
from helpers import assert_placed_as_in_itk, head

import nenomimo
from nenomimo.cli import main

STACK = head().image[10:22]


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


def test_several_series_are_listed_by_numbers_alone(tmp_path):
    save_series(tmp_path, STACK, 4, SeriesDescription="flair")
    save_series(tmp_path, STACK[:5], 7, SeriesDescription="t1 of Z.Zyzx 1961")
    with pytest.raises(ValueError, match=r"4: 12 x 52 x 44, 2.7 x 1.5 x 0.9 mm.*; 7: 5 x") as error:
        nenomimo.read(tmp_path)
    assert "Zyzx" not in repr(error.value) + str(error.value)
    assert error.value.described["4: flair (12 x 52 x 44, 2.7 x 1.5 x 0.9 mm, coronal)"] == 4
    assert nenomimo.read(tmp_path, series=7).data.shape == (44, 52, 5)


def test_a_series_keeps_its_number_beside_a_localiser(tmp_path):
    for i, cosines in enumerate(([1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, -1], [1, 0, 0, 0, 0, -1])):
        save_image(tmp_path / f"{-i}", STACK[i], ImageOrientationPatient=cosines, InstanceNumber=i)
    for number in (2, 3, 4):
        save_series(tmp_path, STACK[:number], number)
    assert [nenomimo.read(tmp_path, series=n).data.shape[2] for n in (2, 3, 4)] == [2, 3, 4]
    np.testing.assert_array_equal(nenomimo.read(tmp_path, series="1.3").data[..., 0].T, STACK[2])
    with pytest.raises(ValueError, match=r"1.2: 1 x 52 x 44, 3 x 2 x 2 mm, sagittal"):
        nenomimo.read(tmp_path, series=1)


@pytest.mark.parametrize(
    "fault",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]},
        {"NumberOfFrames": 10**9},
        {"ImageOrientationPatient": [1, 0]},
        {"Rows": None},
        {"cut": 300},
        {"cut": -100},
        {"cut": -STACK[0].size * 2 - 60},
    ],
    ids=str,
)
def test_a_bad_series_blocks_no_other(tmp_path, fault):
    save_series(tmp_path, STACK, 2)
    save_series(tmp_path, STACK[:3], 3)
    cut = fault.get("cut")
    path = save_image(tmp_path / PATIENT, STACK[0], 5, **({} if cut else fault))
    path.write_bytes(path.read_bytes()[:cut])
    assert nenomimo.read(tmp_path, series=2).data.shape == (44, 52, 12)
    with pytest.raises(nenomimo.InputError) as error:
        nenomimo.read(tmp_path, series=5)
    assert PATIENT not in str(error.value)


@pytest.mark.parametrize(
    "kind", [pydicom.uid.RawDataStorage, pydicom.uid.MRImageStorage, "1.3.46.9"]
)
def test_files_without_pixels_are_passed_over(tmp_path, kind):
    save_series(tmp_path, STACK)
    save_image(tmp_path / "XX_0001", STACK[0], SOPClassUID=kind, PixelData=None)
    assert nenomimo.read(tmp_path).data.shape == (44, 52, 12)


@pytest.mark.parametrize("words", [["P", "ND"], ["PHASE MAP", "P", "FFE"], ["R"]])
def test_phase_is_not_stacked_with_magnitude(tmp_path, words):
    save_series(tmp_path, STACK + 7, 4, ImageType=["ORIGINAL", "PRIMARY", *words])
    save_series(tmp_path, STACK, 4, ImageType=["ORIGINAL", "PRIMARY", "M", "ND"])
    for series, offset in ((None, 0), (4, 0), ("4.2", 14)):
        data = nenomimo.read(tmp_path, series=series).data
        np.testing.assert_array_equal(data.T, 2 * STACK - 10 + offset)


def test_phase_in_ge_and_enhanced_files(tmp_path):
    for code in (1, 0):
        private = [(0x00430010, "LO", "GEMS_PARM_01"), (0x0043102F, "SS", code)]
        save_image(
            tmp_path / f"ge/{-code}", STACK[code], private=private, Manufacturer="GE MEDICAL"
        )
    np.testing.assert_array_equal(nenomimo.read(tmp_path / "ge").data[..., 0].T, STACK[0])
    path = save_enhanced(tmp_path / "a.dcm", STACK, ["MAGNITUDE"] * 6 + ["PHASE"] * 6)
    np.testing.assert_array_equal(nenomimo.read(path).data.T, 2 * STACK[:6] - 10)


@pytest.mark.filterwarnings("ignore:The DICOM readers")
def test_a_siemens_mosaic_lies_where_nibabel_puts_it(tmp_path):
    from nibabel.nicom.dicomwrappers import wrapper_from_data

    for name in ("siemens_dwi_0", "siemens_dwi_1000"):
        with gzip.open(Path(nibabel.__file__).parent / f"nicom/tests/data/{name}.dcm.gz") as file:
            made = pydicom.dcmread(file)
        made.PixelData = np.random.default_rng(0).integers(0, 999, 896**2, np.uint16).tobytes()
        made.save_as(tmp_path / name)
    theirs, volume = wrapper_from_data(made), nenomimo.read(tmp_path)
    assert volume.data.shape == (128, 128, 48, 2)
    np.testing.assert_array_equal(volume.data[..., 1], theirs.get_data().transpose(1, 0, 2))
    expected = np.diag([-1, -1, 1, 1]) @ theirs.affine[:, [1, 0, 2, 3]]
    np.testing.assert_allclose(volume.affine, expected, atol=1e-3)


def test_uih_tiles_take_their_own_positions(tmp_path):
    tiles = np.block([[*STACK[:3]], [STACK[3], STACK[4], 0 * STACK[0]]])
    slices = [pydicom.Dataset() for _ in range(5)]
    for i, item in enumerate(slices):
        item.ImagePositionPatient = [5, 6, 20 - 4 * i]
    private = [(0x00650010, "LO", "Image Private Header"), (0x00651050, "DS", 5)]
    for time in (1, 2):
        save_image(
            tmp_path / str(time),
            time * tiles,
            private=[*private, (0x00651051, "SQ", slices)],
            ImageType=["ORIGINAL", "PRIMARY", "M", "VFRAME"],
            Manufacturer="UIH",
            InstanceNumber=time,
            ImagePositionPatient=None,
        )
    volume = nenomimo.read(tmp_path, channel=1)
    np.testing.assert_array_equal(volume.data.T, 2 * STACK[4::-1])
    np.testing.assert_allclose(volume.affine[:3], [[-2, 0, 0, -5], [0, -2, 0, -6], [0, 0, 4, 4]])


@pytest.mark.parametrize("more", [{}, {"RescaleSlope": 2, "RescaleIntercept": 5}])
@pytest.mark.parametrize(
    "bits", [{}, {"BitsStored": 12, "HighBit": 11}, {"PixelRepresentation": 1}]
)
def test_monochrome1(tmp_path, bits, more):
    path = save_image(
        tmp_path / "a", STACK[0], PhotometricInterpretation="MONOCHROME1", **bits, **more
    )
    assert_placed_as_in_itk(nenomimo.read(path), SimpleITK.ReadImage(path, imageIO="GDCMImageIO"))


def test_folders_named_like_old_modules(tmp_path):
    for name in ("dl", "DLFCN"):
        (tmp_path / name).mkdir()
    code = f"import nibabel, nenomimo; nenomimo.read({str(SAMPLES / 'MR_small.dcm')!r}); import dl"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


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


@pytest.mark.parametrize("name", ["jp2klossless", "jpeg_ls_lossless"])
def test_damaged_compressed_pixels_do_not_end_the_process(tmp_path, name):
    raw, rng, refused = (SAMPLES / f"MR_small_{name}.dcm").read_bytes(), np.random.default_rng(0), 0
    for _ in range(60):
        damaged = np.frombuffer(raw, np.uint8).copy()
        damaged[raw.rindex(b"\xe0\x7f\x10\x00") + rng.integers(30, 120, 3)] = rng.integers(
            256, size=3
        )
        (tmp_path / "a.dcm").write_bytes(damaged)
        try:
            nenomimo.read(tmp_path / "a.dcm")
        except nenomimo.InputError:
            refused += 1
    assert refused > 10
