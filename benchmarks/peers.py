"""What people use today. Each takes an image and a mask, and returns three classes, dark first."""

import contextlib
import io
from collections.abc import Callable

import numpy as np

from nenomimo.core.kernels.jit import Array


def nipy(image: Array, mask: Array) -> Array:
    from nipy.algorithms.segmentation import BrainT1Segmentation

    options = {"model": "3k", "niters": 25, "beta": 0.5, "ngb_size": 6}
    return BrainT1Segmentation(image.astype(np.float64), mask=mask, **options).label


def atropos(image: Array, mask: Array, corrected: bool = False) -> Array:
    import ants

    scan, inside = (ants.from_numpy(a.astype(np.float32)) for a in (image, mask))
    if corrected:
        scan = ants.n4_bias_field_correction(scan, inside)
    result = ants.atropos(a=scan, x=inside, i="kmeans[3]", m="[0.2,1x1x1]", c="[5,0]")
    return result["segmentation"].numpy().astype(np.uint8)


def dipy(image: Array, mask: Array) -> Array:
    from dipy.segment.tissue import TissueClassifierHMRF

    with contextlib.redirect_stdout(io.StringIO()):
        classifier = TissueClassifierHMRF(verbose=False)
        _, labels, _ = classifier.classify((image * mask).astype(np.float64), 3, 0.1, max_iter=10)
    return np.maximum(labels, 1).astype(np.uint8) * mask


def scikit_learn(image: Array, mask: Array) -> Array:
    from sklearn.mixture import GaussianMixture

    model, labels = GaussianMixture(3, random_state=0), np.zeros(mask.shape, np.uint8)
    classes = model.fit_predict(image[mask].astype(np.float64)[:, np.newaxis])
    labels[mask] = np.argsort(np.argsort(model.means_[:, 0]))[classes] + 1
    return labels


def multi_otsu(image: Array, mask: Array) -> Array:
    from skimage.filters import threshold_multiotsu

    return (np.digitize(image, threshold_multiotsu(image[mask], 3), right=True) + 1) * mask


Peer = Callable[[Array, Array], Array]
QUICK: dict[str, Peer] = {"nipy": nipy, "scikit-learn": scikit_learn, "multi-Otsu": multi_otsu}
SLOW: dict[str, Peer] = {
    "Atropos": atropos,
    "N4 + Atropos": lambda image, mask: atropos(image, mask, corrected=True),
    "dipy": dipy,
}
