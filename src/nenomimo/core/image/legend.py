"""What a label file says besides its voxels, so that opening and saving it loses nothing."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

Colour = tuple[float, ...]  # red, green and blue, from 0 to 1
_KEY = "nenomimo_legend"


@dataclass(frozen=True)
class Segment:
    """One label. Segments that overlap lie in different layers, which are a volume's frames."""

    label: int
    layer: int = 0
    name: str = ""
    colour: Colour | None = None
    slicer: dict[str, str] = field(default_factory=dict)  # its id, terminology and the like


@dataclass(frozen=True)
class Legend:
    """Segments, and the text and extensions of the header that they came with."""

    segments: tuple[Segment, ...] = ()
    nrrd: dict[str, str] = field(default_factory=dict)  # keys and values
    nifti: dict[str, str] = field(default_factory=dict)  # text fields, with bytes as Latin-1
    extensions: tuple[tuple[int, str], ...] = ()  # NIfTI's: the code, and bytes as Latin-1

    @property
    def layered(self) -> bool:
        """Whether the segments lie in several layers."""
        return any(segment.layer for segment in self.segments)

    def names(self, layer: int = 0) -> dict[int, str]:
        """The name of each label in a layer that has one."""
        return {s.label: s.name for s in self.segments if s.layer == layer and s.name}

    def colours(self, layer: int = 0) -> dict[int, Colour]:
        """The colour of each label in a layer that has one."""
        return {s.label: s.colour for s in self.segments if s.layer == layer and s.colour}

    def updated(
        self, layer: int, names: Mapping[int, str], colours: Mapping[int, Colour]
    ) -> Legend:
        """With other names and colours in one layer. A label that is new becomes a segment."""
        segments = {(s.layer, s.label): s for s in self.segments}
        for label in sorted((names.keys() | colours.keys()) - {0}):
            old = segments.get((layer, label), Segment(label, layer))
            name, colour = names.get(label, old.name), colours.get(label, old.colour)
            segments[layer, label] = replace(old, name=name, colour=colour)
        return replace(self, segments=tuple(segments.values()))

    def moved(self, layers: Mapping[int, int]) -> Legend:
        """With the segments of some layers alone, each layer under a new number."""
        kept = (replace(s, layer=layers[s.layer]) for s in self.segments if s.layer in layers)
        return replace(self, segments=tuple(kept))

    def to_json(self) -> str:
        """ASCII text, for a format that has no place of its own for these. Empty if they are."""
        return "" if self == Legend() else json.dumps({_KEY: asdict(self)})

    @classmethod
    def stored(cls, text: str | bytes | None) -> Legend | None:
        """The reverse of `to_json`. None for any other text."""
        with suppress(ValueError, KeyError, TypeError):
            values = json.loads(text or "")[_KEY]
            segments = (
                Segment(**each | {"colour": each["colour"] and tuple(each["colour"])})
                for each in values["segments"]
            )
            extensions = tuple((code, content) for code, content in values["extensions"])
            return cls(tuple(segments), values["nrrd"], values["nifti"], extensions)
        return None
