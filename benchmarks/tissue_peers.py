# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["antspyx", "dipy", "nipy", "scikit-image", "scikit-learn"]
# ///
"""What people use today. Each takes an image and a mask, and returns three classes, dark first.

ANTs and nipy have no build for the package's Python, so `peers.py` starts this in an older one.
"""

import contextlib
import io
import sys
import time

import numpy as np

Array = np.ndarray


def nipy(image: Array, mask: Array) -> Array:
    from nipy.algorithms.segmentation import BrainT1Segmentation

    options = {"model": "3k", "niters": 25, "beta": 0.5, "ngb_size": 6}
    return BrainT1Segmentation(image.astype(np.float64), mask=mask, **options).label


def _clipped(image: Array, mask: Array) -> Array:
    """A few bright vessels would otherwise take a class of their own at the start."""
    return np.minimum(image, np.percentile(image[mask], 99.5)).astype(np.float32)


def n4(image: Array, mask: Array) -> Array:
    import ants

    scan, inside = (ants.from_numpy(a.astype(np.float32)) for a in (image, mask))
    return ants.n4_bias_field_correction(scan, inside).numpy()


def atropos(image: Array, mask: Array) -> Array:
    import ants

    scan, inside = (ants.from_numpy(a.astype(np.float32)) for a in (_clipped(image, mask), mask))
    result = ants.atropos(a=scan, x=inside, i="kmeans[3]", m="[0.2,1x1x1]", c="[5,0]")
    return result["segmentation"].numpy().astype(np.uint8)


def denoised_first(image: Array, mask: Array) -> Array:
    """dipy's non-local means, with the noise from the brain's finest wavelets, and then N4."""
    from dipy.denoise.nlmeans import nlmeans

    blocks = tuple(slice(n - n % 2) for n in image.shape)
    detail, inside = image[blocks].astype(np.float64), mask[blocks]
    for _ in range(3):
        detail = np.moveaxis(detail[::2] - detail[1::2], 0, -1) / np.sqrt(2)
        inside = np.moveaxis(inside[::2] & inside[1::2], 0, -1)
    noise = float(np.median(np.abs(detail[inside]))) / 0.6745 + 1e-3
    smooth = nlmeans(image.astype(np.float64), noise, mask=mask, patch_radius=1, block_radius=2)
    return multi_otsu(n4(smooth, mask), mask)


def dipy(image: Array, mask: Array) -> Array:
    from dipy.segment.tissue import TissueClassifierHMRF

    with contextlib.redirect_stdout(io.StringIO()):
        classifier = TissueClassifierHMRF(verbose=False)
        _, labels, _ = classifier.classify(
            np.float64(_clipped(image, mask) * mask), 3, 0.1, max_iter=10
        )
    return np.maximum(labels, 1).astype(np.uint8) * mask


def scikit_learn(image: Array, mask: Array) -> Array:
    from sklearn.mixture import GaussianMixture

    model, labels = GaussianMixture(3, random_state=0), np.zeros(mask.shape, np.uint8)
    classes = model.fit_predict(image[mask].astype(np.float64)[:, np.newaxis])
    labels[mask] = np.argsort(np.argsort(model.means_[:, 0]))[classes] + 1
    return labels


def multi_otsu(image: Array, mask: Array) -> Array:
    from skimage.filters import threshold_multiotsu

    cuts = threshold_multiotsu(_clipped(image, mask)[mask], 3)
    return (np.digitize(image, cuts, right=True) + 1) * mask


METHODS = {
    "nipy": nipy,
    "scikit-learn": scikit_learn,
    "multi-Otsu": multi_otsu,
    "Atropos": atropos,
    "N4 + Atropos": lambda image, mask: atropos(n4(image, mask), mask),
    "denoising + N4 + multi-Otsu": denoised_first,
    "dipy": dipy,
}


def main(name: str, path: str, repeats: str) -> None:
    """Replace a file's image and mask with the labels, and the median of the warm times."""
    with np.load(path) as given:
        image, mask = given["image"], given["mask"]
    middle = tuple(slice(int(i.mean()) - 15, int(i.mean()) + 15) for i in mask.nonzero())
    METHODS[name](image[middle], mask[middle])  # load it
    seconds = []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        labels = METHODS[name](image, mask)
        seconds.append(time.perf_counter() - start)
    np.savez(path, labels=labels, seconds=np.median(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
