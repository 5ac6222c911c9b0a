import pickle
from importlib.resources import files

import numpy as np
import pytest
from helpers import brain, dice, head

import nenomimo
from nenomimo.core.anatomy.atlas_fit import fit_atlas
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.scan import prepare
from nenomimo.core.image.scheme import TISSUES
from nenomimo.core.phantoms import bias_field


def test_the_atlas_is_small_and_has_its_notice():
    folder = files("nenomimo.core.anatomy")
    assert len((folder / "atlas.npz").read_bytes()) < 3e6
    assert "Louis Collins" in (folder / "atlas.LICENSE").read_text("ascii")


@pytest.mark.parametrize(
    ("contrast", "order"), [("t1", (0, 1, 2)), ("t2", (2, 1, 0)), ("flair", (0, 2, 1))]
)
def test_tissues_are_named_and_labels_ascend(contrast, order):
    volume, truth = brain(contrast, bias=0.4)
    result = nenomimo.segment(volume)
    assert result.names == {label: TISSUES[tissue] for label, tissue in enumerate(order, 1)}
    assert result.record.names == result.names == pickle.loads(pickle.dumps(result)).names
    assert np.all(np.diff(result.parameters["mode"]) > 0)
    for label, tissue in enumerate(order, 1):
        assert dice(result.labels == label, truth == tissue + 1) > (0.88 if tissue else 0.7)


def test_a_healthy_brain_gets_three_classes_unless_others_are_asked_for():
    volume, _ = brain(step=(2.0, 2.0, 6.0))
    assert nenomimo.segment(volume).k == 3
    asked = nenomimo.segment(volume, k=(4, 6))
    assert (asked.k >= 4, asked.names) == (True, {})


def test_a_tumour_gets_its_own_class_and_no_gain():
    volume, truth = brain("flair", tumour=True)
    result = nenomimo.segment(volume)
    assert dice(result.labels == result.k, truth == 4) > 0.85
    assert result.names == {}
    field = result.bias_field()
    assert field[truth == 4].mean() / field[truth == 3].mean() < 1.02


def test_a_bright_centre_of_anatomy_is_not_taken_for_gain_without_the_atlas():
    made = head((56, 75, 62))
    radii = np.linalg.norm((np.indices(made.image.shape).T / (56, 75, 62) - 0.5).T, axis=0)
    result = nenomimo.segment(made.image * (1.15 - 0.5 * radii), spacing=made.spacing, k=3)
    assert result.bias_field()[made.brain].std() < 0.015


@pytest.mark.parametrize("seed", range(3))
def test_without_the_atlas_the_field_does_no_harm(seed):
    made = head((56, 75, 62), seed=seed)
    image = made.image * bias_field(made.brain, 0.4, np.random.default_rng(seed))
    runs = (nenomimo.segment(image, spacing=made.spacing, k=3, bias=b) for b in ("auto", "off"))
    ours, plain = (np.mean(run.labels != made.labels) for run in runs)
    assert ours < plain


@pytest.mark.parametrize("turn", [((0, 1, 2), ()), ((2, 0, 1), (True, True, False))])
def test_hemispheres_follow_the_header(turn):
    volume, truth = brain()
    image, turn = volume.data.copy(), Orientation.of(*turn)
    changed = (truth == 3) & (np.indices(truth.shape)[0] > 58)  # on the patient's right
    image[changed] *= 0.7
    result = nenomimo.segment(nenomimo.Volume(turn.apply(image), volume.grid.reoriented(turn)), k=3)
    left, right = result.table["left_ml"], result.table["right_ml"]
    np.testing.assert_allclose(left + right, result.volumes)
    assert left[2] - right[2] == pytest.approx(changed.sum() * 0.008, rel=0.3)
    assert nenomimo.segment(image, spacing=volume.spacing, k=3).hemisphere_volumes is None


def test_it_knows_where_it_does_not_fit():
    volume, _ = brain()
    assert fit_atlas(prepare(volume.data[:, :, 38:60], spacing=(2, 2, 2)))
    assert not fit_atlas(prepare(volume.data[:, :, 45], spacing=(2, 2)))
    assert not fit_atlas(prepare(volume.data, spacing=(0.2, 0.2, 0.2)))
    assert not fit_atlas(prepare(volume.data, spacing=(1.1, 2.4, 2)))
    assert not fit_atlas(prepare(head((56, 75, 62)).volume))
    assert not fit_atlas(prepare(np.random.default_rng(0).random((50, 60, 50)), spacing=(2, 2, 2)))
