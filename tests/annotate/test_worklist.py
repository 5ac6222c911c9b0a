import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from dicoms import PATIENT, save_series
from helpers import head, save_patients

import nenomimo
from nenomimo.annotate.worklist import DONE, FLAGGED, STARTED, Worklist
from nenomimo.cli import main
from nenomimo.core.image.scheme import PRESETS


def marked(opened, label):
    return replace(opened.labels, data=np.full(opened.labels.data.shape, label, np.uint8))


def test_it_resumes_with_its_output_scheme_and_place(tmp_path):
    folder = save_patients(tmp_path / "scans")
    work = Worklist(folder, tmp_path / "out")
    a, b, c = work.cases
    work.save(opened := work.open(a), marked(opened, 1), DONE)
    work.update(c, status=FLAGGED, comment="=motion")
    work.remember(current=a.name, scheme=PRESETS["BraTS"].entries)
    again = Worklist(folder)
    assert (again.output, again.start, again.scheme) == (tmp_path / "out", b, PRESETS["BraTS"])
    assert again.table["status"] == ["done", "to do", "flagged"]
    assert again.after(b) is None
    assert again.open(a).labels.data.all()
    assert [volume.name for volume in again.open(b).scans.volumes] == ["flair", "t1ce"]


def test_inputs_and_other_peoples_changes_are_never_replaced(tmp_path):
    folder = save_patients(tmp_path / "scans")
    given = folder / "A_seg.nii.gz"
    nenomimo.write(given, head(tumour=True).labels, like=head().volume)
    before = given.read_bytes()
    ours, theirs = Worklist(folder, folder), Worklist(folder, folder)
    opened = ours.open(ours.cases[0])
    np.testing.assert_array_equal(opened.labels.data, head(tumour=True).labels)
    first = ours.save(opened, marked(opened, 1), STARTED)
    assert ours.save(opened, marked(opened, 2), STARTED) == first != given
    other = theirs.open(theirs.cases[0])
    assert theirs.save(other, marked(other, 3), DONE) == first
    second = ours.save(opened, marked(opened, 4), DONE)
    assert [nenomimo.read(path).data.max() for path in (first, second)] == [3, 4]
    assert given.read_bytes() == before


def test_another_patient_of_the_same_name_gets_no_labels(tmp_path):
    works = [Worklist(save_patients(tmp_path / str(n), n), tmp_path / "out") for n in (0, 5)]
    for label, work in enumerate(works, 1):
        opened = work.open(work.cases[0])
        assert not opened.labels.data.any()
        work.save(opened, marked(opened, label), DONE)
    assert [work.open(work.cases[0]).labels.data.max() for work in works] == [1, 2]


@pytest.mark.usefixtures("no_workers")
def test_batch_results_are_a_start_with_the_doubtful_first(tmp_path):
    folder = save_patients(tmp_path / "scans")
    nenomimo.write(folder / "C/flair.nii", head(contrast="flair").volume, labels=False)
    command = ["batch", str(folder), "-o", str(tmp_path / "found"), "--roi", "--workers", "1"]
    assert main([*command, "--pattern", "flair*"]) == 0
    work = Worklist(tmp_path / "found")
    assert [each.name for each in work.cases] == ["C/flair", "A/flair", "B/flair"]
    opened = work.open(work.cases[1])
    assert len(opened.scans.volumes) == 2
    assert opened.labels.data.any()
    assert "Nothing stands out" in work.open(work.cases[0]).notes[0]


def test_a_bad_contrast_is_left_out_and_a_bad_lead_is_an_error(tmp_path):
    folder = save_patients(tmp_path / "scans")
    for name in ("A/t1ce.nii", "B/flair.nii"):
        (folder / name).write_bytes(b"cut")
    work = Worklist(folder)
    assert "Left out: t1ce.nii" in work.open(work.cases[0]).notes[0]
    with pytest.raises(nenomimo.InputError, match=r"flair\.nii"):
        work.open(work.cases[1])
    assert not work.output.exists()


def test_dicom_studies_with_a_seg_as_earlier_labels(tmp_path):
    stack, drawn = head(contrast="flair").image, head(tumour=True).labels.T
    for patient in "ab":
        (tmp_path / "in" / patient).mkdir(parents=True)
        for series, text in ((2, "t2_tse"), (5, f"{PATIENT} FLAIR")):
            tags = {"StudyInstanceUID": f"1.{ord(patient)}", "SeriesDescription": text}
            save_series(tmp_path / "in" / patient / str(series), stack, series, **tags)
    nenomimo.write(tmp_path / "in/b/5/seg.dcm", drawn, like=nenomimo.read(tmp_path / "in/b/5"))
    work = Worklist(tmp_path / "in")
    first, second = map(work.open, work.cases)
    assert [volume.name for volume in first.scans.volumes] == ["series 5 flair", "series 2 t2"]
    assert not first.labels.data.any()
    np.testing.assert_array_equal(second.labels.data, drawn)
    work.save(second, second.labels, DONE)
    kept = b"".join(path.read_bytes() for path in work.output.rglob("*.json"))
    assert (b"done" in kept, b"4711" in kept) == (True, False)


def test_the_command(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr("nenomimo.cli.annotate.window_obstacle", lambda: None)
    monkeypatch.setitem(sys.modules, "nenomimo.plugin.annotate", SimpleNamespace(show=shown.append))
    assert main(["annotate", str(tmp_path)]) == 1
    assert main(["annotate", str(save_patients(tmp_path / "in")), "--scheme", "BraTS"]) == 0
    assert (len(shown[0].cases), shown[0].scheme) == (3, PRESETS["BraTS"])
