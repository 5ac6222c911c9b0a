import csv
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from dicoms import save_series
from helpers import head, save_nifti

import nenomimo
from nenomimo.cli import main

QUICK = ["--model", "gmm", "--k", "3"]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cohort(count, **options):
    for seed in range(count):
        Path(f"in/p{seed}").mkdir(parents=True)
        save_nifti(f"in/p{seed}/t1.nii.gz", head(seed=seed, **options).image)


def rows():
    with Path("out/volumes.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["scan"]: row for row in csv.DictReader(file)}


def assert_as_single_runs(count, **settings):
    for seed in range(count):
        expected = nenomimo.segment(nenomimo.read(f"in/p{seed}/t1.nii.gz"), **settings)
        np.testing.assert_array_equal(
            nenomimo.read(f"out/p{seed}/t1_labels.nii.gz").data, expected.labels
        )
        assert float(rows()[f"p{seed}/t1.nii.gz"]["volume_ml_2"]) == pytest.approx(
            expected.volumes[1]
        )


def stamps():
    return {path.parent.name: path.stat().st_mtime_ns for path in Path("out").glob("p*/*.nii.gz")}


def test_a_cohort_with_a_bad_and_an_odd_scan(capfd):
    cohort(6)
    Path("in/=bad&amp;.nii").write_text("not a scan")
    save_nifti("in/p0/t1.nii", head(contrast="flair", tumour=True).image)
    save_series(Path("in/dicom"), head().image)
    assert main(["batch", "in", "-o", "out", "--k", "3"]) == 1
    assert re.search("=bad&amp;.nii failed.*misnamed", capfd.readouterr().err)
    assert rows()["'=bad&amp;.nii"]["status"] == "failed"
    assert len({row["labels"] for row in rows().values()}) == 9
    for name, row in rows().items():
        if row["labels"]:
            expected = nenomimo.segment(nenomimo.read(f"in/{name}"), k=3).labels
            np.testing.assert_array_equal(nenomimo.read(f"out/{row['labels']}").data, expected)
    page = Path("out/report.html").read_text()
    assert re.findall("<h2>(.*?) <b>", page)[:2] == ["=bad&amp;amp;.nii", "p0/t1.nii"]
    assert re.findall('src="(.{11})', page) == ["data:image/"] * 16


@pytest.mark.usefixtures("no_workers")
def test_only_what_is_missing_or_changed_is_redone_and_edits_are_safe(capfd):
    cohort(4)
    command = ["batch", "in", "-o", "out", *QUICK]
    assert main(command) == 0
    Path("out/p0/t1_labels.nii.gz").unlink()
    save_nifti("in/p1/t1.nii.gz", head(seed=9).image)
    edited = Path("out/p2/t1_labels.nii.gz")
    nenomimo.write(edited, head().labels, like=nenomimo.read(edited))
    before, work = stamps(), edited.read_bytes()
    assert main(command) == 0
    assert {name for name, stamp in stamps().items() if stamp != before.get(name)} == {"p0", "p1"}
    assert "edited" in rows()["p2/t1.nii.gz"]["notes"]

    assert main([*command, "--k", "4"]) == 1
    assert "--overwrite" in capfd.readouterr().err
    assert (edited.read_bytes(), rows()["p3/t1.nii.gz"]["k"]) == (work, "4")
    Path("out/volumes.csv").write_text("my own notes")
    assert main(command) == 1
    assert main([*command, "--overwrite"]) == 0
    assert_as_single_runs(4, model="gmm", k=3)


@pytest.mark.usefixtures("no_workers")
def test_a_later_run_never_takes_another_scans_output():
    cohort(2)
    for seed in range(2):
        assert main(["batch", f"in/p{seed}/t1.nii.gz", "-o", "out", *QUICK]) == 0
    assert sorted(path.name for path in Path("out").glob("*.gz")) == [
        "t1_labels.nii.gz",
        "t1_labels_2.nii.gz",
    ]


@pytest.mark.usefixtures("no_workers")
def test_outlines_with_a_second_contrast_into_the_input_folder():
    Path("in").mkdir()
    for name in ("flair", "t1ce"):
        made = head((56, 75, 62), contrast=name, tumour=True)
        nenomimo.write(f"in/{name}.nii", made.image, like=made.volume, labels=False)
    for _ in range(2):
        assert main(["batch", "in", "-o", "in", "--roi", "--contrast-beside", "t1ce.nii"]) == 0
    expected = nenomimo.extract_roi([nenomimo.read(f"in/{name}.nii") for name in ("flair", "t1ce")])
    (output,) = Path("in").glob("*.gz")
    np.testing.assert_array_equal(nenomimo.read(output).data, expected.mask)


def until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("victim", ["command", "worker"])
@pytest.mark.usefixtures("no_workers")
def test_a_kill(victim):
    cohort(8)
    command = ["batch", "in", "-o", "out", "--workers", "2", *QUICK]
    running = psutil.Popen([sys.executable, "-m", "nenomimo", *command], stdout=subprocess.DEVNULL)
    until(stamps)
    workers = [child for child in running.children() if "spawn_main" in " ".join(child.cmdline())]
    (running if victim == "command" else workers[0]).kill()
    assert (running.wait() == 0) == (victim == "worker")
    until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))
    before = stamps()
    assert (len(before) < 8) == (victim == "command")
    assert main(command) == 0
    assert before.items() <= stamps().items()
    assert_as_single_runs(8, model="gmm", k=3)


def test_on_a_cluster_that_loses_a_worker():
    from distributed import LocalCluster

    cohort(8)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)
        killer = threading.Thread(target=lambda: (until(stamps), victim.kill()))
        killer.start()
        assert main(["batch", "in", "-o", "out", "--scheduler", cluster.scheduler_address]) == 0
        assert not victim.is_running()
    assert_as_single_runs(8)
