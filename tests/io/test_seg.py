"""DICOM SEG. What we write is read back by pydicom alone, and by SimpleITK's GDCM."""

import shutil
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK
from dicoms import PATIENT, save_enhanced, save_image, save_series
from helpers import assert_placed_as_in_itk, head

import nenomimo
from nenomimo.cli import main
from nenomimo.core.image.legend import Legend, Segment

STACK, DRAWN = (
    head().image[14:26],
    np.array([0, 0, 2, 1, 4, 4, 4], np.uint8)[head(tumour=True).labels[14:26]],
)
NAMES = {1: "Œdème 水肿", 2: "a\\b " + "long " * 20 + "end", 4: ""}
LEGEND = Legend(tuple(Segment(n, 0, name, (1, n / 5, 0.2)) for n, name in NAMES.items()))


def sagittal(folder):
    for index, pixels in enumerate(STACK):
        tags = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "PatientBirthDate": "19500101"}
        save_image(folder / f"{index}.dcm", pixels, ImagePositionPatient=[4 * index, 5, 60], **tags)


def enhanced(folder):
    folder.mkdir()
    save_enhanced(folder / "all.dcm", STACK)


@pytest.fixture(params=[lambda folder: save_series(folder, STACK), sagittal, enhanced])
def scan(request, tmp_path):
    request.param(tmp_path / "scan")
    return nenomimo.read(tmp_path / "scan")


@pytest.fixture
def oblique(tmp_path):
    save_series(tmp_path / "scan", STACK)
    return nenomimo.read(tmp_path / "scan")


def test_the_round_trip(scan, tmp_path, caplog):
    labels = nenomimo.Volume(DRAWN.T, scan.grid, is_labels=True, legend=LEGEND)
    (tmp_path / "far/away").mkdir(parents=True)
    nenomimo.write(path := tmp_path / "far/away/a.dcm", labels)
    assert "patient's identifiers" in caplog.text
    seg, source = pydicom.dcmread(path), pydicom.dcmread(scan.grid.dicom[0])
    assert (seg.Modality, seg.PatientName, seg.FrameOfReferenceUID) == ("SEG", PATIENT, "1.2.4")
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == source.SeriesInstanceUID
    assert seg.SegmentSequence[0].SegmentLabel == NAMES[1]
    shared, painted = seg.SharedFunctionalGroupsSequence[0], np.zeros_like(labels.data)
    ways = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))[::-1]
    ways = ways * np.reshape(shared.PixelMeasuresSequence[0].PixelSpacing, (2, 1))
    for frame, group in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        lps = np.argwhere(frame) @ ways + group.PlanePositionSequence[0].ImagePositionPatient
        at = np.linalg.solve(scan.grid.steps, (lps * (-1, -1, 1) - scan.affine[:3, 3]).T)
        number = group.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        painted[*at.round().astype(int)] = [*NAMES][number - 1]
    np.testing.assert_array_equal(painted, labels.data)
    again = nenomimo.read(path)
    np.testing.assert_array_equal(again.data, labels.data)
    np.testing.assert_allclose(again.affine, scan.affine, atol=1e-3)
    assert again.legend.names() == {n: name for n, name in NAMES.items() if name}
    np.testing.assert_allclose(
        [*again.legend.colours().values()], [*LEGEND.colours().values()], atol=0.005
    )


def test_simpleitk_puts_it_on_the_scan(scan, tmp_path):
    nenomimo.write(tmp_path / "a.dcm", DRAWN.T == 4, like=scan)
    image = SimpleITK.ReadImage(tmp_path / "a.dcm") > 0
    assert_placed_as_in_itk(replace(scan, data=DRAWN.T == 4), image)


def foreign(scan, path, masks, kind="BINARY"):
    sources = [*map(pydicom.dcmread, scan.grid.dicom)]
    for source in sources:
        source.update(dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber"), ""))
        source.update(dict.fromkeys(("StudyID", "StudyDate", "StudyTime"), ""))
    code = pydicom.sr.coding.Code("4147007", "SCT", "Mass")
    segments = [
        highdicom.seg.SegmentDescription(n, f"s{n}", code, code, "MANUAL") for n in (1, 2, 3)
    ]
    uids = highdicom.UID(), 300, highdicom.UID(), 1
    made = highdicom.seg.Segmentation(
        sources, masks.copy(), kind, segments, *uids, "a", "b", "c", "d"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    made.save_as(path)
    return path


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_empty_slices_left_out_and_overlapping_segments(oblique, tmp_path, kind):
    masks = np.zeros((*STACK.shape, 3), np.uint8)
    masks[[3, 4, 8], 5:20, 6:30, 0] = masks[8, 30:33, 2:9, 2] = 1
    masks[4, 10:25, 10:15, 1] = kind != "LABELMAP"
    beside = nenomimo.read(foreign(oblique, tmp_path / "seg/a.dcm", masks, kind))
    (tmp_path / "b/c").mkdir(parents=True)
    alone = nenomimo.read(shutil.copy(beside.source, tmp_path / "b/c"))
    assert (beside.grid.shape, alone.grid.shape[2]) == (oblique.grid.shape, 6)
    nenomimo.write(tmp_path / "b/c/again.dcm", alone, like=oblique)
    again = nenomimo.read(tmp_path / "b/c/again.dcm")
    for volume in (beside, nenomimo.resample(alone, like=oblique), again):
        assert [segment.name for segment in volume.legend.segments] == ["s1", "s2", "s3"]
        for segment, mask in zip(volume.legend.segments, masks.T, strict=True):
            np.testing.assert_array_equal(volume.frame(segment.layer).data == segment.label, mask)
    assert nenomimo.measure(beside).table["voxels"][0] == masks[..., 0].sum()


def test_what_cannot_be_written_says_why(oblique, tmp_path):
    with pytest.raises(ValueError, match="refers to the DICOM series"):
        nenomimo.write(tmp_path / "a.dcm", head().labels, like=head().volume)
    with pytest.raises(ValueError, match="one set of labels"):
        nenomimo.write(tmp_path / "a.dcm", oblique, labels=False)
    with pytest.raises(ValueError, match="never replaced"):
        nenomimo.write(save_image(tmp_path / "b.dcm", STACK[0]), DRAWN.T, like=oblique)
    shutil.rmtree(tmp_path / "scan")
    with pytest.raises(ValueError, match="moved"):
        nenomimo.write(tmp_path / "a.dcm", DRAWN.T, like=oblique)
    assert not (tmp_path / "a.dcm").exists()


def test_the_commands_and_that_nothing_else_names_the_patient(oblique, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["segment", "scan", "-o", "scan/seg.dcm", "--model", "gmm", "--k", "3"]) == 0
    assert nenomimo.read("scan").data.shape == oblique.data.shape  # the SEG hides no scan
    for name in ("a.nii", "a.nrrd", "a.tif"):
        assert main(["convert", "scan/seg.dcm", "-o", name]) == 0
        assert not any(
            x in (tmp_path / name).read_bytes() for x in (b"Zzyzx", b"4711", b"1.2.3", b"/scan")
        )
    assert main(["convert", "a.nii", "-o", "b.dcm"]) == 1
    assert main(["convert", "a.nii", "-o", "b.dcm", "--scan", "scan"]) == 0
    expected = nenomimo.segment(oblique, model="gmm", k=3).labels
    np.testing.assert_array_equal(nenomimo.read("b.dcm").data, expected)
