"""From a cube of tissues to the voxels of a scan."""

from nenomimo.core.kernels.jit import Array, kernel


@kernel
def sample_scene(
    labels: Array,
    values: Array,
    matrix: Array,
    shifts: Array,
    jitter: Array,
    mirror: bool,
    out: Array,
) -> None:
    """Average `values` by label over a few points in each voxel.

    Past its edges a scene is mirrored, or else runs on unchanged.
    """
    layers, channels, side = jitter.shape[0], out.shape[0], labels.shape[0]
    for z in range(out.shape[1]):
        for layer in range(layers):
            depth = z + (layer + 0.5) / layers - 0.5
            for y in range(out.shape[2]):
                row, first = y + shifts[z, 0] + jitter[layer, 0], shifts[z, 1] + jitter[layer, 1]
                for x in range(out.shape[3]):
                    index, beyond = 0, False
                    for a in range(3):
                        at = matrix[a, 0] * depth + matrix[a, 1] * row + matrix[a, 2] * (x + first)
                        cell = int(at + matrix[a, 3] + 2 * side) - 2 * side
                        if not 0 <= cell < side:
                            cell = cell % (2 * side) if mirror else min(max(cell, 0), side - 1)
                            cell, beyond = min(cell, 2 * side - 1 - cell), True
                        index = index * side + cell
                    label = labels.flat[index]
                    for c in range(channels - beyond):  # the last is the target, which has no twin
                        out[c, z, y, x] += values[label, c] / layers
