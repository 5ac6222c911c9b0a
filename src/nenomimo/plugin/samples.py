"""Sample data, made on the spot."""

from nenomimo.core.phantoms import phantom
from nenomimo.plugin.layers.volumes import LayerData, layers_of


def healthy() -> list[LayerData]:
    """A stripped T1."""
    return layers_of(phantom().volume)


def with_tumour() -> list[LayerData]:
    """Three contrasts of one whole head."""
    heads = [phantom(contrast=name, skull=True, tumour=True) for name in ("t1", "t1ce", "flair")]
    return [layer for head in heads for layer in layers_of(head.volume)]
