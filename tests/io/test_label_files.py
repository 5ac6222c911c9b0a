"""Other tools' labels, and where ours lie for them."""

import gzip
import struct
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from dicoms import save_image
from helpers import AFFINES, affine_of, head, pairs_in, save_nifti, save_segments
from nibabel.nifti1 import Nifti1Extension

import nenomimo

LABELS = head().labels


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("through", ["b.seg.nrrd", "b.nrrd", "b.nii.gz", "b.tif"])
def test_slicers_segments_survive_any_format(tmp_path, overlapping, through):
    data = save_segments(tmp_path / "a.seg.nrrd", overlapping)
    for source, target in (("a.seg.nrrd", through), (through, "c.seg.nrrd")):
        nenomimo.write(tmp_path / target, nenomimo.read(tmp_path / source))
    assert pairs_in(tmp_path / "a.seg.nrrd").items() <= pairs_in(tmp_path / "c.seg.nrrd").items()
    np.testing.assert_array_equal(nrrd.read(str(tmp_path / "c.seg.nrrd"))[0], data)
    assert SimpleITK.ReadImage(tmp_path / "c.seg.nrrd").GetMetaData("Segment0_Name") == "Œdème 水肿"


def test_edited_segments_get_their_extent_and_new_ones_an_id(tmp_path):
    save_segments(tmp_path / "a.seg.nrrd")
    volume = nenomimo.read(tmp_path / "a.seg.nrrd")
    edited = volume.data.copy()
    edited[15:17, 3, 4:9], edited[18, 1, 1] = 7, 9
    record = nenomimo.Record(names={2: "a\\b\n\nspace: RAS"})
    nenomimo.write(tmp_path / "b.seg.nrrd", edited, like=volume, record=record)
    pairs = pairs_in(tmp_path / "b.seg.nrrd")
    assert (pairs["Segment2_Name"], pairs["Segment2_Extent"]) == ("Empty", "15 16 3 3 4 8")
    assert (pairs["Segment3_ID"], pairs["Segment3_LabelValue"]) == ("Segment_9", "9")
    assert len(pairs["Segment3_Color"].split()) == 3
    names = nenomimo.read(tmp_path / "b.seg.nrrd").record.names
    assert names == {1: "Œdème 水肿", 7: "Empty"} | record.names


def test_a_name_changed_in_slicer_wins_over_our_record(tmp_path):
    path = tmp_path / "a.seg.nrrd"
    nenomimo.write(path, LABELS, record=nenomimo.Record(names={1: "CSF", 2: "grey"}))
    path.write_bytes(path.read_bytes().replace(b"Name:=CSF", b"Name:=Liquor"))
    assert nenomimo.read(path).record.names == {1: "Liquor", 2: "grey"}


@pytest.mark.parametrize("data", [LABELS, 255 * (LABELS > 1).astype(np.float32)])
def test_a_niftis_text_stays_with_labels_and_never_passes_from_a_scan(tmp_path, data):
    for name, voxels in (("labels.nii", data), ("scan.nii", head().image)):
        image = nibabel.Nifti1Image(voxels, AFFINES["axial"])
        image.header["descrip"], image.header["aux_file"] = b"caf\xe9 v2", b"lut.txt"
        image.header.extensions += [Nifti1Extension(4, b"<AFNI/>"), Nifti1Extension(6, b"note")]
        nibabel.save(image, tmp_path / name)
        nenomimo.write(tmp_path / f"new-{name}", LABELS // 2, like=nenomimo.read(tmp_path / name))
    kept = nibabel.load(tmp_path / "new-labels.nii").header
    assert (kept["descrip"], kept["aux_file"]) == (b"caf\xe9 v2", b"lut.txt")
    assert [(x.get_code(), x.content) for x in kept.extensions] == [(4, b"<AFNI/>"), (6, b"note")]
    clean = nibabel.load(tmp_path / "new-scan.nii").header
    assert (clean["descrip"], clean["aux_file"], len(clean.extensions)) == (b"", b"", 0)


def test_freesurfers_mark_and_colour_table(tmp_path):
    raw = nibabel.MGHImage(41 * LABELS.astype("i4"), AFFINES["sagittal"]).to_bytes()
    table = struct.pack(">iq3s", 3, 3, b"cmd") + struct.pack(">4i2si", 1, -2, 99, 2, b"f\0", 2)
    for label, name in ((41, b"WM\0"), (50, b"no\0")):
        table += struct.pack(">2i3s4i", label, 3, name, 255, 0, 51, 0)
    (tmp_path / "a.mgz").write_bytes(gzip.compress((257).to_bytes(4) + raw[4:] + table))
    volume = nenomimo.read(tmp_path / "a.mgz")
    np.testing.assert_array_equal(volume.data, 41 * LABELS.astype(int))
    np.testing.assert_allclose(volume.affine, AFFINES["sagittal"], atol=1e-4)
    assert volume.is_labels
    assert (volume.record.names, volume.legend.colours()) == ({41: "WM"}, {41: (1, 0, 0.2)})


def as_bytes(image):
    return np.rint(image / image.max() * 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (np.array([0, 2, 41, 2035])[LABELS], True),
        (np.float32(255 * (LABELS == 2)), True),
        (np.int16(LABELS) + 100, True),
        (255 * (LABELS[20] == 3).astype(np.uint8), True),
        (head().image.astype(np.int16), False),
        (as_bytes(head(noise=0).image), False),
        (as_bytes(head().image).repeat(4, axis=1).repeat(4, axis=2), False),
        (as_bytes(np.minimum(head().image, np.median(head().image[LABELS > 0]))), False),
        (LABELS / 2, False),
    ],
)
def test_labels_are_told_from_scans_by_their_voxels(tmp_path, data, expected):
    assert nenomimo.read(save_nifti(tmp_path / "a.nii", data)).holds_labels == expected


def corners(image):
    ends = np.argwhere(np.ones((2, 2, 2))) * (np.array(image.GetSize()) - 1)
    return [image.TransformIndexToPhysicalPoint(end) for end in ends.tolist()]


def assert_labels_lie_on(scan, in_itk, folder):
    """Also after they have been through another format."""
    like = volume = nenomimo.read(scan)
    for name in ("a.nii", "b.seg.nrrd", "c.tif", "d.nrrd", "e.nii.gz"):
        nenomimo.write(folder / name, np.ones(volume.data.shape, bool), like=like)
        like = nenomimo.read(folder / name)
        np.testing.assert_allclose(like.affine, volume.affine, atol=1e-4)
        if name != "c.tif":
            saved = SimpleITK.ReadImage(folder / name)
            np.testing.assert_allclose(corners(saved), corners(in_itk), atol=1e-3)
    np.testing.assert_allclose(nibabel.load(folder / name).affine, volume.affine, atol=1e-4)


SHEARED = affine_of([[1, 0.2, 0], [0, 1.25, 0], [0, 0, 2]])


@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (2, 1), (1, 2), (1, 4)])
@pytest.mark.parametrize("sform", [AFFINES["oblique"], SHEARED])
def test_labels_lie_on_a_scan_whose_forms_differ(tmp_path, codes, sform):
    image = nibabel.Nifti1Image(np.ones((9, 10, 11), "i2"), None)
    image.header.set_qform(AFFINES["axial"], codes[0])
    image.header.set_sform(sform, codes[1] * (codes[0] > 0 or sform is not SHEARED))
    nibabel.save(image, scan := tmp_path / "scan.nii")
    np.testing.assert_allclose(nenomimo.read(scan).affine, nibabel.load(scan).affine, atol=1e-6)
    assert_labels_lie_on(scan, SimpleITK.ReadImage(scan), tmp_path)


def test_labels_lie_on_analyze_and_on_tilted_dicom(tmp_path):
    nibabel.save(nibabel.AnalyzeImage(LABELS, AFFINES["axial"]), scan := tmp_path / "scan.hdr")
    assert_labels_lie_on(scan, SimpleITK.ReadImage(scan), tmp_path)
    tilt = {"ImageOrientationPatient": [1, 0, 0, 0, 0.96, -0.28]}
    files = [
        save_image(tmp_path / f"in/{z}", LABELS[z], ImagePositionPatient=[0, 0, 3 * z], **tilt)
        for z in range(5)
    ]
    assert_labels_lie_on(tmp_path / "in", SimpleITK.ReadImage(files), tmp_path)


def test_nifti_is_refused_for_a_sheared_nrrd(tmp_path):
    header = {"space": "left-posterior-superior", "space directions": SHEARED[:3, :3].T}
    nrrd.write(str(tmp_path / "scan.nrrd"), head().image, header)
    scan = nenomimo.read(tmp_path / "scan.nrrd")
    with pytest.raises(ValueError, match=r"sheared.*\.nrrd"):
        nenomimo.write(tmp_path / "a.nii", LABELS, like=scan)
    nenomimo.write(tmp_path / "a.nrrd", LABELS, like=scan)
    saved, theirs = (SimpleITK.ReadImage(tmp_path / name) for name in ("a.nrrd", "scan.nrrd"))
    np.testing.assert_allclose(corners(saved), corners(theirs), atol=1e-3)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.tif"])
def test_a_changed_affine_wins_over_the_stored_header(tmp_path, name):
    scan = nenomimo.read(save_nifti(tmp_path / "scan.nii", head().image))
    nenomimo.write(tmp_path / name, LABELS, like=replace(scan.grid, affine=AFFINES["oblique"]))
    np.testing.assert_allclose(nenomimo.read(tmp_path / name).affine, AFFINES["oblique"], atol=1e-5)
