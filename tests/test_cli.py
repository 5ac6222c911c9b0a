import subprocess
import sys

import imageio.v3 as iio
import nibabel
import numpy as np
import pytest
from helpers import AFFINES, affine_of, head, save_nifti

import nenomimo
from nenomimo.cli import main
from nenomimo.cli.arguments import parser, record_of


@pytest.fixture(autouse=True)
def _scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_nifti("scan.nii.gz", head().image, AFFINES["oblique"])


def test_no_flags_are_the_defaults():
    assert (
        record_of(parser().parse_args(["segment", "in", "-o", "out"])).settings
        == nenomimo.Settings()
    )


def test_segment_then_compare(capsys):
    assert (
        main(
            [
                "segment",
                "scan.nii.gz",
                "-o",
                "out.nii",
                "--model",
                "wscfmm",
                "--k",
                "3-4",
                "--weight",
                "0.5",
            ]
        )
        == 0
    )
    expected = nenomimo.segment(nenomimo.read("scan.nii.gz"), model="wscfmm", k=(3, 4), weight=0.5)
    np.testing.assert_array_equal(nibabel.load("out.nii").dataobj, expected.labels)
    np.testing.assert_array_equal(
        nibabel.load("out.nii").affine, nibabel.load("scan.nii.gz").affine
    )
    save_nifti("truth.nii", head().labels, AFFINES["oblique"])
    assert main(["compare", "out.nii", "truth.nii"]) == 0
    assert (
        f"Mean Dice {nenomimo.compare(expected.labels, head().labels).mean_dice:.4f}"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("flat.nii -o out.nii", "same value"),
        ("cut.nii.gz -o out.nii", "cut short"),
        ("scan.nii.gz --mask flat.nii -o out.nii", "do not overlap"),
        ("scan.nii.gz --k 9-3 -o out.nii", "reversed"),
        ("scan.nii.gz -o flat.nii", "--overwrite"),
        ("scan.nii.gz -o ./scan.nii.gz --overwrite", "never replaced"),
        ("scan.nii.gz -o nowhere/out.nii", "no folder"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(tmp_path, capfd, arguments, words):
    save_nifti("flat.nii", np.ones((4, 5, 6), np.uint8), affine_of(np.eye(3), 900))
    (tmp_path / "cut.nii.gz").write_bytes((tmp_path / "scan.nii.gz").read_bytes()[:5000])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["segment", *arguments.split()]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_demo_without_a_display_writes_files_and_says_where(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert main(["demo"]) == 0
    _, labels, picture = (line.strip() for line in capsys.readouterr().out.splitlines()[-3:])
    assert nenomimo.compare(nenomimo.read(labels), nenomimo.phantom().labels).mean_dice > 0.9
    assert iio.imread(picture)[..., :3].std() > 20


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "nenomimo", "segment", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--weight" in done.stdout
    assert "numpy" not in done.stderr


def test_roi(capsys):
    made = head(contrast="flair", tumour=True)
    save_nifti("flair.nii", made.image, made.volume.affine)
    command = "roi flair.nii -o roi.nii --box 12:26,22:41,6:20 --inside 18,31,13"
    assert main(command.split()) == 0
    prompts = {"box": np.s_[12:26, 22:41, 6:20], "inside": [(18, 31, 13)]}
    expected = nenomimo.extract_roi(nenomimo.read("flair.nii"), **prompts)
    np.testing.assert_array_equal(nibabel.load("roi.nii").dataobj, expected.mask)
    assert expected.summary in capsys.readouterr().out


def test_further_outputs_and_making_a_result_again(tmp_path):
    maps = "--fractions f.nii --bias-field b.nii --corrected c.nii --uncertainty u.nii"
    assert (
        main(f"segment scan.nii.gz -o a.nii --k 4 --smoothing 2 --table t.csv {maps}".split()) == 0
    )
    expected = nenomimo.segment(nenomimo.read("scan.nii.gz"), k=4, smoothing=2)
    np.testing.assert_array_equal(
        np.moveaxis(nibabel.load("f.nii").dataobj, -1, 0), expected.fractions()
    )
    np.testing.assert_array_equal(nibabel.load("c.nii").dataobj, expected.corrected())
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 5
    assert main(["segment", "scan.nii.gz", "-o", "again.nii", "--settings", "a.nii"]) == 0
    assert (tmp_path / "again.nii").read_bytes() == (tmp_path / "a.nii").read_bytes()


def test_each_frame_of_a_series():
    save_nifti(
        "series.nii", np.stack([head().image, 3 * head().image], axis=-1), AFFINES["oblique"]
    )
    assert main(["segment", "series.nii", "-o", "out.nii", "--each", "frame", "--k", "3"]) == 0
    labels = np.asarray(nibabel.load("out.nii").dataobj)
    np.testing.assert_array_equal(labels[..., 0], labels[..., 1])
    np.testing.assert_array_equal(
        labels[..., 0], nenomimo.segment(nenomimo.read("scan.nii.gz"), k=3).labels
    )
