"""Derive the shipped atlas from the ICBM152 2009a symmetric template that nilearn carries."""

import argparse
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from scipy import ndimage

import nenomimo
from nenomimo.core.image.boxes import bounding_box, corner, widened
from nenomimo.core.kernels.jit import Array

_FILE = "nilearn/datasets/data/mni_icbm152_{}_tal_nlin_sym_09a_converted.nii.gz"
_STEP = 2  # mm, and voxels of the template
_MARGIN = 8  # mm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the atlas, as .npz")
    output, nilearn = parser.parse_args().output, distribution("nilearn")
    t1, grey, white = (
        nenomimo.read(str(nilearn.locate_file(_FILE.format(name)))) for name in ("t1", "gm", "wm")
    )
    brain = t1.data > 0
    even = (slice(None, None, _STEP),) * 3
    box = widened(bounding_box(brain[even]), _MARGIN, (_STEP,) * 3, brain[even].shape)

    def coarse(values: Array) -> Array:
        shares = ndimage.gaussian_filter(values / values.max(), 0.6)
        return np.rint(255 * shares[even][box]).astype(np.uint8)

    affine = t1.affine @ np.diag([_STEP, _STEP, _STEP, 1])
    affine[:3, 3] += affine[:3, :3] @ corner(box)
    np.savez_compressed(
        output,
        t1=coarse(t1.data),
        grey=coarse(grey.data * brain),
        white=coarse(white.data * brain),
        brain=coarse(brain),
        affine=affine,
    )


if __name__ == "__main__":
    main()
