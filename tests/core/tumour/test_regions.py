import csv
from dataclasses import replace

import numpy as np
import pytest
from helpers import brain, dice, head
from scipy import ndimage

import nenomimo
from nenomimo.cli import main
from nenomimo.core.image.boxes import bounding_box, widened
from nenomimo.core.phantoms import ENHANCING, NECROSIS

SHAPE = (84, 112, 92)
TRUTH = head(SHAPE, tumour=True).labels


def scan(contrast, **options):
    return head(SHAPE, contrast=contrast, **{"tumour": True} | options).volume


def scores(labels):
    regions = (labels > 0, np.isin(labels, (1, 3)), labels == 3)
    return np.array([*map(dice, regions, (TRUTH >= 4, TRUTH >= ENHANCING, TRUTH == ENHANCING))])


@pytest.mark.parametrize("options", [{}, {"skull": True, "bias": 0.3}])
def test_the_three_parts(options):
    flair = scan("flair", **options)
    parts = nenomimo.tumour_regions(flair=flair, t1ce=scan("t1ce", **options))
    assert (parts.grid is flair.grid, parts.labels.dtype) == (True, np.uint8)
    assert scores(parts.labels).min() > 0.85


def test_the_users_outline_and_box_are_obeyed():
    whole = ndimage.binary_dilation(TRUTH >= 4, iterations=2)
    box = widened(bounding_box(TRUTH >= ENHANCING), 2, (1, 1, 1), SHAPE)
    labels = nenomimo.tumour_regions(scan("flair"), scan("t1ce"), whole=whole, core=box).labels
    np.testing.assert_array_equal(labels > 0, whole)
    assert scores(labels)[1:].min() > 0.85


def test_what_does_not_enhance_gets_no_such_label():
    whole = ndimage.binary_dilation(TRUTH >= 4, iterations=3)
    for options in ({}, {"whole": whole}):
        parts = nenomimo.tumour_regions(scan("flair"), scan("t1"), **options)
        assert (parts.labels.any(), 3 in parts.labels) == (True, False)
        assert [note.kind for note in parts.notes] == ["unenhanced"]
    blood = nenomimo.tumour_regions(scan("flair"), scan("t1ce"), t1=scan("t1ce", noise=0.05))
    assert 3 not in blood.labels


def test_a_cyst_that_is_dark_on_flair_belongs_to_the_tumour():
    centre = np.add(ndimage.center_of_mass(TRUTH >= 4), (0, -15, 0))
    radii = 2 * np.linalg.norm(np.indices(SHAPE).T - centre, axis=-1).T
    cyst, wall = radii < 12, (radii < 15) & (TRUTH > 0)
    flair, t1ce = (
        replace(volume, data=np.where(cyst, 80, np.where(wall, rim, volume.data)))
        for volume, rim in ((scan("flair"), 450), (scan("t1ce"), 700))
    )
    labels = nenomimo.tumour_regions(flair, t1ce).labels
    assert np.mean(labels[cyst] == 1) > 0.9
    assert np.mean(labels[(TRUTH == 1) & ~wall] > 0) < 0.02  # no ventricle
    assert np.mean(labels[(TRUTH == NECROSIS) & ~wall] == 1) > 0.8


def test_a_healthy_brain_has_none():
    parts = nenomimo.tumour_regions(scan("flair", tumour=False), scan("t1ce", tumour=False))
    assert (parts.labels.any(), parts.notes[0].kind) == (False, "nothing_found")
    assert nenomimo.find_lesions(brain("flair")[0]).count == 0


def test_every_lesion_is_listed():
    volume, truth = brain("flair")
    deep = np.argwhere(ndimage.binary_erosion(truth == 3, iterations=2))
    spots, image = np.zeros(truth.shape, bool), volume.data.copy()
    centres = deep[np.linspace(0, len(deep) - 1, 8).astype(int)[1:-1]]
    for centre, radius in zip(centres, (1, 1, 1.5, 1.5, 2, 4), strict=True):
        spots |= radius >= np.linalg.norm(np.indices(truth.shape).T - centre, axis=-1).T
    image[spots] = 190
    found = nenomimo.find_lesions(replace(volume, data=image))
    assert (found.count, found.labels[*centres[-1]]) == (6, 1)
    assert dice(found.labels > 0, spots) > 0.85


@pytest.mark.usefixtures("no_workers")
def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name in ("flair", "t1ce", "t1"):
        nenomimo.write(f"in/{name}.nii", scan(name), labels=False)
    assert main(["roi", "in/flair.nii", "in/t1.nii", "in/t1ce.nii", "--parts", "-o", "a.nii"]) == 0
    parts = nenomimo.read("a.nii")
    assert scores(parts.data).min() > 0.85
    assert parts.record.names[2] == "oedema"
    assert main(["roi", "in/t1ce.nii", "in/flair.nii", "--parts", "-o", "b.nii"]) == 1
    assert main(["roi", "in/flair.nii", "--all", "-o", "b.nii"]) == 0
    beside = ["--contrast-beside", "t1ce.nii", "--contrast-beside", "t1.nii"]
    assert main(["batch", "in", "-o", "out", "--parts", "--workers", "1", *beside]) == 0
    np.testing.assert_array_equal(nenomimo.read("out/flair_parts.nii.gz").data, parts.data)
    (row,) = csv.DictReader((tmp_path / "out/volumes.csv").read_text().splitlines())
    expected = nenomimo.measure(parts, regions="core").table["long_axis_mm"][0]
    assert (float(row["long_axis_mm_core"]), row["side_whole"]) == (
        pytest.approx(expected),
        "right",
    )
