import numpy as np
import pytest

from nenomimo.core.image.unet import Network, guided_odds
from nenomimo.core.outline.evidence import INPUTS
from training.heads import anatomy
from training.heads.imaging import example
from training.outlines.annotator import Episode
from training.outlines.scenes import draw_scene
from training.shapes import Draw, Stock


def examples(seed, flat):
    rng = np.random.default_rng(seed)
    episode = Episode(Stock(draw_scene, rng, 9, 9), Draw(rng), flat)
    found = [episode.example()]
    while episode.respond(found[-1].truth[:, ::-1]):
        found.append(episode.example())
    return found


@pytest.mark.parametrize("flat", [False, True])
def test_scenes_are_seeded_and_hold_a_region(flat):
    first, again, other = (examples(seed, flat) for seed in (1, 1, 2))
    np.testing.assert_array_equal([x.maps for x in first], [x.maps for x in again])
    assert not np.array_equal(first[0].maps, other[0].maps)
    assert all(len(x.maps) == INPUTS and np.isfinite(x.maps).all() for x in first + other)
    assert 0 < first[0].truth.mean() < 1


@pytest.mark.parametrize("flat", [False, True])
def test_heads_are_seeded_and_hold_a_brain(flat):
    scene = anatomy.draw_scene(np.random.default_rng(2))
    first, again, other = (example(scene, Draw(np.random.default_rng(n)), flat) for n in (1, 1, 2))
    np.testing.assert_array_equal(first.maps, again.maps)
    assert not np.array_equal(first.maps, other.maps)
    assert np.isfinite(first.maps).all()
    assert 0 < first.truth.mean() < 0.6


@pytest.mark.parametrize("task", ["outlines", "heads"])
def test_a_run_resumes_and_the_package_runs_what_it_writes(task, tmp_path, monkeypatch, capsys):
    torch = pytest.importorskip("torch")
    from training import train

    monkeypatch.setattr(f"training.{task}.lesson._BATCH", 1)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda _: None)  # it would outlast the test
    checkpoint, output = tmp_path / "checkpoint.pt", tmp_path / "weights.npz"
    for steps in (1, 2, 2):
        train.train(0, 1, "", task, steps, checkpoint, output)
    assert [line[:6] for line in capsys.readouterr().out.splitlines()] == ["step 1", "step 2"]

    network = train._TASKS[task].lessons(np.random.default_rng(0))[0].network.eval()
    network.load_state_dict(torch.load(checkpoint)["volume"]["network"])
    shape = (INPUTS, 32, 32, 32) if task == "outlines" else (4, 64, 64, 64)
    maps = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    weights, verdict = Network(network.arrays())(maps)
    odds, judged = network(torch.from_numpy(maps[np.newaxis]))
    np.testing.assert_allclose(guided_odds(weights, maps, shape[1:]), odds[0].detach(), atol=1e-3)
    assert verdict == pytest.approx(judged.sigmoid().item(), abs=1e-4)
