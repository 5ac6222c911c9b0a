from dataclasses import replace

import numpy as np
import pytest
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
