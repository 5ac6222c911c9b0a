import numpy as np
import pytest
from scipy import integrate, special, stats

from nenomimo.core.settings import FAMILY_NAMES
from nenomimo.core.tissue.mixture.families import FAMILIES, log_density

Y = np.linspace(-9, 14, 93)
CASES = [("gaussian", 1.0), *(("generalised", b) for b in (1.0, 2.0, 6.0))]
CASES += [(name, skew) for name in ("fssn", "msnburr") for skew in (0.2, 1.0, 2.0, 19.0)]


def ours(name, y, shape):
    out = np.empty(np.size(y))
    log_density(FAMILIES[name].code, np.atleast_1d(y), 1.5, 2.0, shape, out)
    return out


def reference(name, y, shape):
    if name == "msnburr":
        scale = 2.0 * np.sqrt(2 * np.pi) / (1 + 1 / shape) ** (shape + 1)
        return stats.genlogistic.logpdf(y, shape, 1.5 - scale * np.log(shape), scale)
    if name == "generalised":
        scale = 2.0 * np.sqrt(special.gamma(1 / shape) / special.gamma(3 / shape))
        return stats.gennorm.logpdf(y, shape, 1.5, scale)
    side = np.where(y >= 1.5, shape, 1 / shape)
    return stats.norm.logpdf(y, 1.5, 2.0 * side) + np.log(2 * side / (shape + 1 / shape))


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_density_matches_scipy(name, shape):
    np.testing.assert_allclose(ours(name, Y, shape), reference(name, Y, shape), rtol=1e-11)


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_density_integrates_to_one_and_peaks_at_its_mode(name, shape):
    halves = [(-np.inf, 1.5), (1.5, np.inf)]
    area = sum(integrate.quad(lambda y: np.exp(ours(name, y, shape)[0]), *h)[0] for h in halves)
    assert area == pytest.approx(1, abs=1e-7)
    assert Y[ours(name, Y, shape).argmax()] == 1.5


def test_far_tails_stay_finite():
    for name, shape in CASES:
        assert np.isfinite(ours(name, np.array([-1e6, 1e6]), shape)).all()


def test_settings_offer_every_family():
    assert set(FAMILY_NAMES) == set(FAMILIES)
