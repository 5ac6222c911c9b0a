import numpy as np
import pytest
from helpers import dice, head, stripes
from scipy import ndimage, stats

import nenomimo
from nenomimo.core.kernels.neighbours import Rows
from nenomimo.core.tissue.adaptive import denoising
from nenomimo.core.tissue.adaptive.labelling import classify
from nenomimo.core.tissue.adaptive.partial_volume import PartialVolumeMixture, features

SHAPE = (70, 94, 77)


def errors(result, made):
    return nenomimo.compare(result.labels, made.labels, mask=made.brain).misclassification


def on_grid(images, mask):
    rows = Rows.of(mask, margin=2)
    values = rows.zeros(np.float32, len(images)) + np.float32(denoising.OUTSIDE)
    np.copyto(rows.view(values), images, where=mask)
    return values, rows


def test_it_is_the_default_and_beats_the_papers_models():
    made = head((112, 150, 123), noise=0.08, bias=0.3)
    result = nenomimo.segment(made.volume)
    assert (result.settings.model, result.k, result.converged) == ("adaptive", 3, True)
    for model in ("msnburr", "wscfmm"):
        assert errors(result, made) < 0.7 * errors(
            nenomimo.segment(made.volume, model=model, k=3), made
        )


@pytest.mark.parametrize("shape", [SHAPE, (20, 150, 123), (224, 184)])
@pytest.mark.parametrize("noise", [0.03, 0.09])
def test_noise_is_measured_and_removing_it_helps(shape, noise):
    made = head(shape, noise=noise)
    smooth, rough = (nenomimo.segment(made.volume, k=3, smoothing=s) for s in (1, 0))
    assert smooth.noise == pytest.approx(400 * noise, rel=0.4)
    assert errors(smooth, made) < (0.8 if noise > 0.05 else 1.1) * errors(rough, made)


def test_a_clean_image_keeps_single_voxels():
    image, truth = stripes((40, 60), noise=0.5)
    image[10, 5], image[30, 50] = 150, 50
    labels = nenomimo.segment(image, k=3).labels
    assert (labels[10, 5], labels[30, 50], np.sum(labels != truth)) == (3, 1, 2)


def test_the_filter_against_a_naive_one():
    rng = np.random.default_rng(0)
    images, mask = rng.normal(size=(2, 5, 6, 19)), rng.random((5, 6, 19)) > 0.2
    values, rows = on_grid(images, mask)
    noise, guide = np.array([0.8, 1.3]), images
    for width, cut in denoising._PASSES:
        out = np.zeros_like(images)
        for at in np.argwhere(mask):
            near = np.argwhere(mask)[np.abs(np.argwhere(mask) - at).max(axis=1) <= 1]
            gaps = (guide[:, *near.T].T - guide[:, *at]) / (cut * noise * 2**0.25)
            weights = np.maximum(1 - (gaps**2).sum(axis=1), 0) ** 4
            weights *= np.exp(-((near - at) ** 2).sum(axis=1) / (2 * width**2))
            out[:, *at] = images[:, *near.T] @ weights / weights.sum()
        guide = out
    ours = rows.view(denoising.denoised(values, rows, (1, 1, 1), noise))
    np.testing.assert_allclose(ours[:, mask], guide[:, mask], atol=1e-4)


def test_the_states_and_the_kernel_against_scipy():
    rng = np.random.default_rng(1)
    images, mask = rng.normal(size=(2, 3, 5, 21)), rng.random((3, 5, 21)) > 0.2
    points, means = images[:, mask], np.array([[-1, 0.5], [0, -0.5], [1.2, 0.3]])
    tissues = PartialVolumeMixture.starting(points, np.ones(points.shape[1]), means, True)
    joint = np.array(
        [
            w * stats.multivariate_normal(m, c).pdf(points.T)
            for m, c, w in zip(*tissues.states, strict=True)
        ]
    )
    np.testing.assert_allclose(np.exp(tissues.coefficients @ features(points)), joint, rtol=1e-8)
    expected = tissues.fractions.T @ joint / joint.sum(axis=0)
    labels, sizes, maps = classify(
        tissues,
        *on_grid(images, mask),
        tissues.fractions.T,
        np.array([4, 5, 6]),
        confine=True,
        maps=True,
    )
    np.testing.assert_allclose(maps[:, mask], expected, atol=1e-4)
    np.testing.assert_array_equal(labels[mask], 4 + expected.argmax(axis=0))
    assert sizes.sum() == pytest.approx(mask.sum(), rel=1e-5)
    assert not labels[~mask].any()


@pytest.mark.parametrize("shape", [SHAPE, (224, 184)])
def test_the_field_is_recovered_for_any_model(shape):
    made = head(shape, noise=0.03)
    rows, columns = np.ix_(*(np.linspace(-1, 1, n) for n in shape[-2:]))
    gain = 1 + 0.18 * columns + 0.1 * rows ** (len(shape) - 1)  # a slice's field is linear
    image = made.image * gain
    result = nenomimo.segment(image, k=3)
    assert np.std(np.log(result.bias_field() / gain)[made.brain]) < 0.012
    np.testing.assert_allclose(result.corrected() * result.bias_field(), image, rtol=1e-5)
    plain, corrected = (nenomimo.segment(image, model="gmm", k=3, bias=b) for b in ("auto", "on"))
    even = nenomimo.segment(made.image, model="gmm", k=3).labels
    assert np.sum(corrected.labels != even) < 0.4 * np.sum(plain.labels != even)
    with pytest.raises(ValueError, match="No bias field"):
        plain.bias_field()


@pytest.mark.parametrize(("contrast", "tumour"), [("t1", False), ("t1", True), ("flair", True)])
def test_no_field_is_found_where_there_is_none(contrast, tumour):
    made = head(SHAPE, contrast=contrast, tumour=tumour)
    assert np.abs(nenomimo.segment(made.volume).bias_field() - 1).max() < 0.025


def test_one_tissues_own_slope_does_not_merge_it_with_its_neighbour():
    y, x = np.indices((128, 128)) / 128
    truth = np.where(x < 0.25, 1, np.where(y < 0.5, 3, 2))
    image = np.choose(truth - 1, [30, 142.5 + 10 * y, 212.5 - 50 * y])
    image += np.random.default_rng(0).normal(0, 25, y.shape)
    assert np.mean(nenomimo.segment(image, k=3, mask=truth > 0).labels != truth) < 0.03


def test_z_scored_data_gets_the_same_labels_and_a_flat_image():
    made = head(SHAPE, bias=0.4)
    scored = (made.image - made.image[made.brain].mean()) / made.image[made.brain].std()
    result = nenomimo.segment(scored * made.brain, k=3)
    np.testing.assert_array_equal(result.labels, nenomimo.segment(made.image, k=3).labels)
    white = ndimage.binary_erosion(made.labels == 3)
    assert result.corrected()[white].std() < 0.6 * scored[white].std()


def test_fractions_follow_the_true_ones():
    rng = np.random.default_rng(0)
    fine = np.digitize(ndimage.gaussian_filter(rng.normal(size=(600, 600)), 14), [-0.012, 0.012])
    true = np.array([(fine == j).reshape(150, 4, 150, 4).mean(axis=(1, 3)) for j in range(3)])
    image = np.tensordot([40, 100, 150], true, 1) + rng.normal(0, 2, (150, 150))
    result = nenomimo.segment(image, k=3)
    fractions, hard = result.fractions(), result.labels == np.arange(1, 4)[:, None, None]
    np.testing.assert_allclose(fractions.sum(axis=0), 1, atol=1e-4)
    assert np.abs(fractions - true).mean() < 0.5 * np.abs(hard - true).mean()
    np.testing.assert_allclose(result.table["fraction_voxels"], true.sum(axis=(1, 2)), rtol=0.02)
    np.testing.assert_allclose(result.parameters["mode"], [40, 100, 150], atol=1)


def test_contrasts_part_what_neither_can_alone():
    truth = np.kron([[0, 1], [2, 3]], np.ones((30, 30), int))
    rng = np.random.default_rng(0)
    images = [rng.normal(50 + 40 * (truth // 2), 6), rng.normal(9 + 4 * (truth % 2), 0.6)]
    result = nenomimo.segment(images, k=4)
    assert nenomimo.compare(result.labels, truth + 1, match=True).mean_dice > 0.99
    assert (np.diff(result.parameters["mode"]) >= 0).all()
    with pytest.raises(ValueError, match="one contrast"):
        nenomimo.segment(images, model="wscfmm")
    with pytest.raises(ValueError, match="contrast has the same value"):
        nenomimo.segment([images[0], 0 * images[1]])


def test_scribbles_seed_and_number_the_classes():
    made, numbers = head((224, 184), contrast="flair", tumour=True), {1: 9, 2: 3, 3: 200, 4: 1}
    seeds, rng = np.zeros_like(made.labels), np.random.default_rng(0)
    for tissue, number in numbers.items():
        seeds[*rng.choice(np.argwhere(made.labels == tissue), 40).T] = number
    seeds[tuple(np.argwhere(made.labels == 3)[0])] = 1  # a slip of the brush
    result = nenomimo.segment(made.volume, seeds=seeds)
    np.testing.assert_array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert result.table["label"].tolist() == [1, 3, 9, 200]
    assert dice(result.labels == 1, made.tumour) > 0.9
    assert dice(result.labels == 200, made.labels == 3) > 0.85

    one = nenomimo.segment(made.volume, seeds=2 * (seeds == 1), k=3)
    assert dice(one.labels == 2, made.tumour) > 0.9
    for options, words in (({"k": 2}, "too many"), ({"model": "gmm"}, "no seeds")):
        with pytest.raises(ValueError, match=words):
            nenomimo.segment(made.volume, seeds=seeds, **options)


@pytest.mark.parametrize("k", [2, 5, 8])
def test_any_k_is_found_and_fitted(k):
    rng = np.random.default_rng(k)
    truth = np.kron(rng.integers(1, k + 1, (10, 10)), np.ones((10, 10), int))
    result = nenomimo.segment(rng.normal(30 * truth, 4), k=(2, 9))
    assert result.k == k
    assert np.mean(result.labels == truth) > 0.995
