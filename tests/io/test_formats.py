import gzip
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from dicoms import save_series
from helpers import AFFINES, affine_of, assert_placed_as_in_itk, head, save_nifti
from PIL import Image
from scipy.spatial.transform import Rotation

import nenomimo
from nenomimo.core.image.upright import Upright

SAMPLES = Path(nibabel.__file__).parent / "tests/data"
IMAGE, OBLIQUE = head().image[8:20], AFFINES["oblique"]
RECORD = nenomimo.Record(
    nenomimo.Settings(model="scmm", k=4), {1: "liquide céphalo", 2: 'a="b"\n:= c'}
)


def nibabel_file(kind):
    return lambda path: nibabel.save(kind(IMAGE, OBLIQUE), path)


def itk_file(path):
    SimpleITK.WriteImage(
        SimpleITK.ReadImage(save_nifti(path.with_name("source.nii"), IMAGE, OBLIQUE)), path
    )


SOURCES = {
    "scan.nii": nibabel_file(nibabel.Nifti2Image),
    "pair.img": nibabel_file(nibabel.Nifti1Pair),
    "analyze.hdr": nibabel_file(nibabel.AnalyzeImage),
    "scan.mgz": nibabel_file(nibabel.MGHImage),
    "small.mnc": lambda path: path.write_bytes((SAMPLES / "small.mnc").read_bytes()),
    "tiny.mnc": lambda path: path.write_bytes((SAMPLES / "tiny.mnc").read_bytes()),
    "anatomical.nii": lambda path: path.write_bytes((SAMPLES / "anatomical.nii").read_bytes()),
    "scan.nrrd": itk_file,
    "scan.nhdr": itk_file,
    "dicom": lambda path: save_series(path, IMAGE),
    "one.dcm": lambda path: save_series(path.with_name("d"), IMAGE[:1])[0].rename(path),
    "stack.tif": lambda path: tifffile.imwrite(
        path,
        IMAGE,
        imagej=True,
        resolution=(2, 4),
        metadata={"axes": "ZYX", "spacing": 3, "unit": "mm"},
    ),
    "bare.tif": lambda path: tifffile.imwrite(path, IMAGE, compression="lzw"),
    "slice.png": lambda path: Image.fromarray(IMAGE[5].astype(np.uint16)).save(path),
}


@pytest.mark.parametrize("output", ["out.nii.gz", "out.nrrd", "out.tif", "out.ome.tif"])
@pytest.mark.parametrize("source", SOURCES)
def test_any_source_to_any_output(tmp_path, source, output):
    SOURCES[source](tmp_path / source)
    scan = nenomimo.read(tmp_path / source)
    labels = np.random.default_rng(0).integers(0, 4, scan.data.shape)
    nenomimo.write(tmp_path / output, labels, like=scan, record=RECORD)
    again = nenomimo.read(tmp_path / output)
    np.testing.assert_array_equal(again.data, labels, strict=False)
    np.testing.assert_allclose(again.affine, scan.affine, atol=1e-4)
    assert (again.is_labels, again.record, again.grid.lacks) == (True, RECORD, scan.grid.lacks)
    elsewhere = ("scan.nii", "analyze.hdr")  # ITK has no NIfTI-2, and its own place for Analyze
    if "tif" not in output and labels.ndim == 3 and source not in elsewhere:
        assert_placed_as_in_itk(again, SimpleITK.ReadImage(tmp_path / output))

    maps = np.array([labels / 3, labels / 7, -labels], np.float32)
    nenomimo.write(tmp_path / output, maps, like=scan)
    frame = nenomimo.read(tmp_path / output, channel=1)
    np.testing.assert_array_equal(scan.grid.take(frame.data, frame.grid), maps[1])


@pytest.mark.parametrize(
    "source", ["pair.img", "small.mnc", "anatomical.nii", "scan.nrrd", "scan.nhdr"]
)
def test_sources_lie_where_itk_puts_them(tmp_path, source):
    SOURCES[source](tmp_path / source)
    image = SimpleITK.ReadImage(tmp_path / source)
    if source.endswith("mnc"):  # ITK leaves MINC's positions in RAS
        image.SetOrigin(np.multiply(image.GetOrigin(), (-1, -1, 1)))
        image.SetDirection(np.multiply(image.GetDirection(), np.repeat((-1, -1, 1), 3)))
    assert_placed_as_in_itk(nenomimo.read(tmp_path / source), image)


@pytest.mark.parametrize(
    ("name", "frames"),
    [("test.mgz", 2), ("minc1_4d.mnc", 2), ("minc2_4d.mnc", 2), ("example4d.nii.gz", 2)],
)
def test_nibabels_series(name, frames):
    volume = nenomimo.read(SAMPLES / name)
    assert volume.frames == frames
    np.testing.assert_array_equal(volume.data, nibabel.load(SAMPLES / name).dataobj)
    np.testing.assert_array_equal(volume.affine, nibabel.load(SAMPLES / name).affine)


def test_any_orientation_survives(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 9, (4, 5, 6), np.uint8)
    turns = itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    )
    for (order, signs), name in zip(
        turns, itertools.cycle(["a.nii", "a.nrrd", "a.tif"]), strict=False
    ):
        tilt = Rotation.from_rotvec(rng.normal(0, 0.3, 3)).as_matrix()
        affine = affine_of(tilt @ np.eye(3)[list(order)] * signs * rng.uniform(0.5, 4, 3))
        scan = nenomimo.read(save_nifti(tmp_path / "scan.nii", labels, affine))
        view = Upright.of(scan.grid)
        nenomimo.write(
            tmp_path / name,
            view.orientation.inverse.apply(view.orientation.apply(labels)),
            like=scan,
        )
        assert_placed_as_in_itk(
            nenomimo.read(tmp_path / name), SimpleITK.ReadImage(tmp_path / "scan.nii")
        )


def test_slicers_segmentations(tmp_path):
    header = {
        "space": "right-anterior-superior",
        "space directions": OBLIQUE[:3, :3].T,
        "space origin": OBLIQUE[:3, 3],
    }
    segment = {
        "Segment0_ID": "x",
        "Segment0_Name": "oXdeme",
        "Segment0_LabelValue": 70,
        "Segment0_Layer": 0,
    }
    path = tmp_path / "a.seg.nrrd"
    nrrd.write(str(path), np.uint8(70) * (IMAGE > 300), header | segment)
    path.write_bytes(path.read_bytes().replace(b"oXdeme", "œdème".encode()))
    volume = nenomimo.read(path)
    assert (volume.is_labels, volume.record.names) == (True, {70: "œdème"})
    assert_placed_as_in_itk(volume, SimpleITK.ReadImage(path))
    nenomimo.write(path, volume.data, like=volume, record=nenomimo.Record(names={70: "core"}))
    assert SimpleITK.ReadImage(path).GetMetaData("Segment0_Name") == "core"


def test_slices_appended_to_a_tiff_are_a_stack(tmp_path):
    for plane in IMAGE:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(nenomimo.read(tmp_path / "a.tif").data, IMAGE)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_grey_pictures(tmp_path, mode):
    grey = (IMAGE[5] // 2).astype(np.uint8)
    Image.fromarray(grey).convert(mode).save(tmp_path / "a.PNG")
    np.testing.assert_array_equal(nenomimo.read(tmp_path / "a.PNG").data, grey)


@pytest.mark.parametrize(("side", "words"), [(30000, "size limit"), (900, "claims more")])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_huge_claim_is_refused_from_the_header(tmp_path, name, side, words):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side,) * 3)
    header["vox_offset"] = 352
    block = header.binaryblock + bytes(100)
    (tmp_path / name).write_bytes(gzip.compress(block) if name.endswith("gz") else block)
    with pytest.raises(ValueError, match=f"{name}: .*{words}"):
        nenomimo.read(tmp_path / name)


@pytest.mark.parametrize(
    "source", [name for name in SOURCES if name.split(".")[-1] not in ("hdr", "nhdr", "dicom")]
)
def test_a_file_cut_in_half(tmp_path, source):
    SOURCES[source](path := tmp_path / source)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(ValueError, match=f"{source}.*cut short"):
        nenomimo.read(path)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX limits")
@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.tif"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file(tmp_path, name, killed):
    (tmp_path / name).write_text("old")
    script = f"""if True:
        import resource, signal, numpy, nenomimo
        write = nenomimo.write
        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        write({name!r}, numpy.random.default_rng(0).random((40, 40, 40)))"""
    done = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == -signal.SIGXFSZ if killed else "Cannot write" in done.stderr
    assert (tmp_path / name).read_text() == "old"
