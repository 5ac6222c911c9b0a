"""What a segmentation returns: its classes, and its maps in the image's own shape."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nenomimo.core.anatomy.atlas_fit import AtlasFit
from nenomimo.core.errors import InputError
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.adaptive.bias_correction import corrected
from nenomimo.core.tissue.classes import Classes
from nenomimo.core.tissue.histogram import Histogram


@dataclass(frozen=True, eq=False)
class Segmentation(Classes):
    """Labels, and everything known about the fit that made them."""

    _scan: Scan = field(repr=False)
    _histograms: list[Histogram] = field(repr=False)  # of each contrast, as it was given
    _atlas: AtlasFit | None = field(repr=False)

    @cached_property
    def labels(self) -> Array:
        """uint8, in the image's shape: 0 outside the mask, then 1..K from dark to bright."""
        return self._scan.window.paste(self.fit.labels)

    @cached_property
    def voxels(self) -> Array:
        """The number of voxels in each class."""
        return np.array([np.count_nonzero(self.fit.labels == int(n)) for n in self.fit.numbers])

    @cached_property
    def hemisphere_volumes(self) -> dict[str, Array] | None:
        """Each class's mL on the "left" and the "right", if the atlas fits and the header says."""
        if self._atlas is None or not self._atlas.rightwards or self.voxel_ml is None:
            return None
        on_right = self.fit.labels * (self._atlas.across() * self._atlas.rightwards > 0)
        right = np.array([np.count_nonzero(on_right == int(n)) for n in self.fit.numbers])
        return {"left": (self.voxels - right) * self.voxel_ml, "right": right * self.voxel_ml}

    def probabilities(self) -> Array:
        """The probability of each class.

        Returns
        -------
        ndarray of float32 (K, *shape)
            0 outside the mask.
        """
        return self._stacked(self.fit.probabilities())

    def uncertainty(self) -> Array:
        """The probability that each voxel's label is not the right one, by the model's lights.

        Returns
        -------
        ndarray of float32
            In the image's shape; 0 outside the mask.
        """
        surest = np.zeros(self.fit.labels.shape, np.float32)
        for share in self.fit.probabilities():
            np.maximum(surest, share, out=surest)
        return self._scan.window.paste(np.maximum(1 - surest, 0) * (self.fit.labels > 0))

    def fractions(self) -> Array:
        """How much of each voxel each class fills.

        Returns
        -------
        ndarray of float32 (K, *shape)
            0 outside the mask.
        """
        if self.fit.fractions is None:
            raise InputError(f"{self.settings.model} has no fractions: use the adaptive model.")
        return self._stacked(self.fit.fractions())

    def bias_field(self, contrast: int = 0) -> Array:
        """The gain that was taken out of one contrast.

        Parameters
        ----------
        contrast : int
            Which of the contrasts, counted from 0.

        Returns
        -------
        ndarray of float32
            In the image's shape; 1 outside the mask.
        """
        return self._over(np.ones(self.labels.shape, np.float32), self._correction(contrast)[0])

    def corrected(self, contrast: int = 0) -> Array:
        """One contrast without its bias field.

        Parameters
        ----------
        contrast : int
            Which of the contrasts, counted from 0.

        Returns
        -------
        ndarray of float32
            In the image's shape. It is not denoised.
        """
        part = self._correction(contrast)[1]
        return self._over(self._scan.wholes[contrast].astype(np.float32), part)

    def _correction(self, contrast: int) -> tuple[Array, Array]:
        gains, scan = self.fit.gains, self._scan
        if not gains:
            raise InputError("No bias field was fitted: set bias to on.")
        if not 0 <= contrast < len(gains):
            raise InputError(f"contrast must be from 0 to {len(gains) - 1}, not {contrast}.")
        histogram = self._histograms[contrast]
        return corrected(scan.channels[contrast], scan.mask, gains[contrast], histogram)

    def _over(self, whole: Array, part: Array) -> Array:
        self._scan.window.view(whole)[...] = part
        return whole

    def _stacked(self, maps: Iterable[Array]) -> Array:
        out = np.zeros((self.k, *self.labels.shape), np.float32)
        for whole, part in zip(out, maps, strict=True):
            self._over(whole, part)
        return out
