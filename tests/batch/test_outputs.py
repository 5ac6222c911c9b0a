"""Which scans a batch takes, and whose each output is. The work is done in this process."""

import csv
import json
import os
import shutil
import sys
from pathlib import Path, PureWindowsPath
from unittest import mock

import numpy as np
import pytest
from dicoms import PATIENT, SAMPLES, save_image, save_series
from helpers import head, save_nifti

import nenomimo
from nenomimo.batch import process, running
from nenomimo.batch.jobs import Job, Recipe, plan, short_names
from nenomimo.cli import main


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch, no_workers):
    monkeypatch.chdir(tmp_path)


def run(*arguments, out="out"):
    return main(["batch", *map(str, arguments), "-o", out, "--model", "gmm", "--k", "3"])


def scan(path, seed=0, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(save_nifti(path, head(seed=seed, **options).image))


def table(path="out/volumes.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return [*csv.DictReader(file)]


def outputs():
    return {row["scan"]: row["labels"] for row in table()}


def is_from(labels, seed):
    expected = nenomimo.segment(head(seed=seed).image, model="gmm", k=3).labels
    return np.array_equal(nenomimo.read(labels).data, expected)


def test_each_task_has_its_own_output():
    Path("in").mkdir()
    save_nifti("in/a.nii", np.stack([head(seed=seed).image for seed in (0, 1)], axis=-1))
    for _ in range(2):
        for task in (["--channel", 0], ["--channel", 1], ["--channel", 0, "--roi"]):
            assert run("in", *task) == 0
    assert is_from("out/a_labels.nii.gz", 0)
    assert is_from("out/a_labels_2.nii.gz", 1)
    assert outputs() == {"a.nii": "a_roi.nii.gz"}
    assert table("out/superseded/volumes_1.csv")[0]["labels"] == "a_labels.nii.gz"


def test_a_scan_that_is_gone_keeps_its_labels_and_one_that_moved_finds_them(capsys):
    assert run(scan("a/t1.nii.gz", 0)) == 0
    shutil.move("a", "archive")
    assert run(scan("b/t1.nii.gz", 1), "--overwrite") == 0
    assert is_from("out/t1_labels_2.nii.gz", 1)
    assert run("archive") == 0
    assert outputs() == {"t1.nii.gz": "t1_labels.nii.gz"}
    assert "done before" in capsys.readouterr().out
    assert is_from("out/t1_labels.nii.gz", 0)


def test_another_patient_at_the_same_path_loses_no_labels():
    for seed in range(3):
        assert run(scan("in/t1.nii.gz", seed)) == 0
    assert is_from("out/t1_labels.nii.gz", 2)
    assert is_from("out/superseded/t1_labels_1.nii.gz", 0)
    assert is_from("out/superseded/t1_labels_2.nii.gz", 1)
    assert "superseded/t1_labels_2.nii.gz" in table()[0]["notes"]


def test_runs_at_the_same_time_claim_different_names(monkeypatch):
    recipe, folder = Recipe(nenomimo.Record()), Path("out").absolute()
    monkeypatch.setattr(process.Receipt, "all_in", lambda _: [])  # each looked before the other
    jobs = [plan([scan(f"{n}/t1.nii.gz", n)], "*", folder, recipe)[0] for n in range(2)]
    assert [job.labels for job in jobs] == ["t1_labels.nii.gz", "t1_labels_2.nii.gz"]


@pytest.mark.parametrize("name", ["volumes.csv", "report.html", "t1_labels.nii.gz"])
def test_what_is_edited_during_a_run_is_kept(monkeypatch, name):
    assert run(scan("in/t1.nii.gz")) == 0
    work = process.outcome_of
    monkeypatch.setattr(
        process,
        "outcome_of",
        lambda *given: (Path("out", name).write_text("mine"), work(*given))[1],
    )
    assert run("in", "--no-confine", "--overwrite") == 1
    assert Path("out", name).read_text() == "mine"
    if name == "volumes.csv":
        assert table("out/volumes_2.csv")[0]["status"] == "ok"


def test_every_scan_is_listed_once_and_nothing_else_is(capsys):
    for seed in range(3):
        scan(f"in/p{seed}/t1.nii.gz", seed)
    assert run("in/p1", out="in/p1") == 0
    assert main(["segment", "in/p0/t1.nii.gz", "-o", "in/p0/mine.nrrd", "--model", "gmm"]) == 0
    save_nifti("in/p2/truth.nii", 40 * head().labels)
    nenomimo.write("in/p2/marked.nii", head().image.astype(np.uint16))
    Path("in/a-link").symlink_to("p2")
    Path("in/p0/later").symlink_to("../p1")
    Path("in/p1/all").symlink_to("..")
    Path("in/a.nii.gz").symlink_to("p0/t1.nii.gz")
    Path("in/lost.nii.gz").symlink_to("nowhere")
    save_series(Path("in/dicom"), head().image)
    save_series(Path("in/dicom/second"), head().image, 2)
    Path("in/study").mkdir()
    shutil.copy(SAMPLES / "dicomdirtests/DICOMDIR", "in/study/DIRFILE")
    save_series(Path("in/study/S10"), head().image)
    assert run("in", "in/p2/t1.nii.gz", "in/p0/mine.nrrd") == 1
    found = [(row["scan"], row["status"] == "failed") for row in table()]
    names = ["dicom", "dicom/second", "lost.nii.gz", "p0/t1.nii.gz", "p1/t1.nii.gz"]
    names += ["p2/marked.nii", "p2/t1.nii.gz", "study/S10"]
    assert found == [(name, name == "lost.nii.gz") for name in names]
    assert "p2/truth.nii: passed over" in capsys.readouterr().out


def test_no_name_from_a_dicom_folder_is_written():
    said = {"SeriesDescription": "Zy-zyx 19610203", "ProtocolName": "ZYZYX"}
    for case in ("two", "cut", "header", "named"):
        for series in (1, 2)[: 1 + (case in ("two", "named"))]:
            for i, path in enumerate(save_series(Path(case), head().image, series, **said)):
                last = path.rename(path.with_name(f"{PATIENT}.19610203.{series}.{i}.dcm"))
        last.write_bytes(last.read_bytes()[: {"cut": -100, "header": 200}.get(case)])
    save_image(Path("odd") / PATIENT, head().image[9], private=[(0x00280030, "LO", PATIENT)])
    assert run("two", "cut", "header", "odd", *Path("named").iterdir()) == 1
    failed = {row["scan"]: row["status"] == "failed" for row in table()}
    assert failed == dict.fromkeys(["two", "cut", "header", "odd"], True) | {
        "named series 1": False,
        "named series 2": False,
    }
    for path in Path("out").rglob("*"):
        text = str(path).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not any(word in text for word in (b"Zzyzx", b"ZYZYX", b"Zy-zyx", b"19610203"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_any_file_name(capsys):
    names = [os.fsdecode(b"caf\xe9"), os.fsdecode(b"caf\xe8"), "~x", "a\nb", "é" * 124]
    for seed, name in enumerate(names):
        scan(f"in/{name}.nii.gz", seed)
    for _ in range(2):
        assert run("in") == 0
    assert capsys.readouterr().out.count("done before") == len({*outputs().values()}) == 5
    assert is_from(f"out/{names[1]}_labels.nii.gz", 1)
    os.chdir("in")
    assert main(["segment", "~x.nii.gz", "-o", "~y.nii", "--model", "gmm"]) == 0


def test_a_folder_of_format_1_resumes(capsys):
    for seed in range(2):
        scan(f"in/p{seed}/t1.nii.gz", seed)
    assert run("in") == 0
    for path in Path("out/.nenomimo").glob("*.json"):
        new = json.loads(path.read_text())
        record = nenomimo.Record(nenomimo.Settings(model="gmm", k=3)).to_json()
        old = {name: new[name] for name in ("scan", "labels", "error", "digests", "row", "doubts")}
        old |= {"made_from": repr([record, False, None, None, 1, new["contents"]]), "reused": False}
        path.write_text(json.dumps(old))
    nenomimo.write("out/p1/t1_labels.nii.gz", head().labels)
    capsys.readouterr()
    assert run("in") == run("in", "--roi") == run("in") == 0
    assert capsys.readouterr().out.count("done before") == 4
    assert is_from("out/p0/t1_labels.nii.gz", 0)
    assert "edited" in table()[1]["notes"]


def test_scans_on_two_windows_drives():
    paths = [*map(PureWindowsPath, (r"C:\a\t1.nii", r"D:\a\t1.nii", r"\\nas\mri\t1.nii"))]
    assert short_names(paths) == ["C/a/t1.nii", "D/a/t1.nii", "nas_mri/t1.nii"]
    assert short_names([paths[0], PureWindowsPath(r"C:\b\t1.nii")]) == ["a/t1.nii", "b/t1.nii"]


def test_windows_gets_no_more_workers_than_its_pool_takes(monkeypatch):
    jobs = [Job(Path(f"{i}.nii"), str(i), Path(), f"{i}.nii.gz") for i in range(100)]
    with mock.patch("dask.compute") as compute, mock.patch("sys.platform", "win32"):
        running.run_here(jobs, Recipe(nenomimo.Record()), print, 64)
    assert compute.call_args.kwargs["num_workers"] == 61
