"""A small U-Net in torch, for volumes or for slices.

It works at half the crop's resolution. There it gives a bias, and a weight for each guide, so that
the log-odds can follow the image's own edges at any resolution.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nenomimo.core.image.filters import resizing
from nenomimo.core.kernels.jit import Array

# The width of each level, and its convolutions on the way down and on the way up.
Levels = tuple[tuple[int, int, int], ...]


class Block(nn.Module):
    """A convolution and a rectifier. A size of 2 halves the grid, and one of 3 is residual."""

    def __init__(self, axes: int, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        conv, norm = (nn.Conv3d, nn.BatchNorm3d) if axes == 3 else (nn.Conv2d, nn.BatchNorm2d)
        self.conv = conv(inputs, outputs, size, 2 if size == 2 else 1, size // 3, bias=False)
        self.norm, self.residual = norm(outputs, momentum=0.03), size == 3

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(self.conv(x)).relu_()
        return x + y if self.residual else y

    def folded(self) -> tuple[Array, Array]:
        """Weights (z, y, x, inputs, outputs) and biases, with the normalisation in them."""
        assert self.norm.running_var is not None
        gain = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        weight = self.conv.weight if self.conv.weight.ndim == 5 else self.conv.weight.unsqueeze(2)
        bias = self.norm.bias - self.norm.running_mean * gain
        return (weight.permute(2, 3, 4, 1, 0) * gain).numpy(force=True), bias.numpy(force=True)


class UNet(nn.Module):
    """From maps (batch, inputs, *cells) to log-odds, and to the log-odds of a verdict on them."""

    def __init__(self, axes: int, levels: Levels, inputs: int, guides: int) -> None:
        super().__init__()
        before = inputs
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for width, down, up in levels:
            same = [Block(axes, width, width, 3) for _ in range(down + up)]
            self.down.append(nn.Sequential(Block(axes, before, width, 2), *same[:down]))
            self.up.append(nn.Sequential(*same[down:]))
            before = width
        pairs = zip(levels[1:], levels, strict=False)
        self.narrow = nn.ModuleList(Block(axes, deep[0], wide[0], 1) for deep, wide in pairs)
        self.context = nn.Linear(before, before)
        self.head = nn.Linear(levels[0][0], 1 + guides)
        self.judge = nn.Sequential(
            nn.Linear(before + levels[0][0], 64), nn.ReLU(), nn.Linear(64, 1)
        )
        nn.init.normal_(self.head.weight, std=0.02)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        x, skips, space = maps, [], tuple(range(2, maps.ndim))
        for level in self.down:
            skips.append(x := level(x))
        summary = x.mean(space)
        x = x + self.context(summary)[(..., *[None] * len(space))]
        for level in reversed(range(len(self.narrow))):
            x = functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.up[level](x + skips[level])
        weights = self.head(x.movedim(1, -1)).movedim(-1, 1).contiguous()
        verdict = self.judge(torch.cat([summary, x.mean(space)], 1))[:, 0]
        return _guided(weights, maps), verdict

    def arrays(self) -> dict[str, Array]:
        """Every layer's weights and biases, by its name here."""
        layers: dict[str, tuple[Array, Array]] = {}
        for name, layer in self.named_modules():
            if isinstance(layer, Block):
                layers[name] = layer.folded()
            elif isinstance(layer, nn.Linear):
                layers[name] = layer.weight.T.numpy(force=True), layer.bias.numpy(force=True)
        return {f"{name}.{k}": pair[i] for name, pair in layers.items() for i, k in enumerate("wb")}


def _guided(weights: Tensor, maps: Tensor) -> Tensor:
    """Matrices enlarge several times faster than `interpolate`, and as the package does."""
    side = weights.shape[-1]
    matrix = torch.from_numpy(resizing(side, 2 * side))
    if weights.ndim == 5:
        weights = (matrix @ weights.flatten(3)).unflatten(3, (side, side))
    weights = matrix @ weights @ matrix.T
    bias, slopes = weights.split([1, weights.shape[1] - 1], 1)
    return bias[:, 0] + (slopes * maps[:, : slopes.shape[1]].contiguous()).sum(1)
