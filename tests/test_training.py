import numpy as np
import pytest

from nenomimo.core.outline.crop import resized
from nenomimo.core.outline.evidence import INPUTS
from nenomimo.core.outline.network import Network
from training.annotator import Episode, Scenes
from training.shapes import Draw


def examples(seed, flat):
    rng = np.random.default_rng(seed)
    episode = Episode(Scenes(rng), Draw(rng), flat)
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


def test_a_run_resumes_and_the_package_runs_what_it_writes(tmp_path, monkeypatch, capsys):
    torch = pytest.importorskip("torch")
    from training import train
    from training.network import Prior

    monkeypatch.setattr(train, "_BATCH", 2)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda _: None)  # it would outlast the test
    checkpoint, output = tmp_path / "checkpoint.pt", tmp_path / "prior.npz"
    for steps in (1, 2, 2):
        train.train(0, 1, "", steps, checkpoint, output)
    assert [line[:6] for line in capsys.readouterr().out.splitlines()] == ["step 1", "step 2"]

    prior = Prior(3).eval()
    prior.load_state_dict(torch.load(checkpoint)["volume"]["network"])
    maps = examples(0, False)[0].maps.astype(np.float32)
    (bias, *weights), quality = Network(prior.arrays())(maps)
    guided = (resized(each, (32,) * 3) * guide for each, guide in zip(weights, maps, strict=False))
    odds, judged = prior(torch.from_numpy(maps[np.newaxis]))
    np.testing.assert_allclose(sum(guided, resized(bias, (32,) * 3)), odds[0].detach(), atol=1e-3)
    assert quality == pytest.approx(judged.sigmoid().item(), abs=1e-4)
