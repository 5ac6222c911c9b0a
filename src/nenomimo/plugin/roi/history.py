"""One line of undo through prompts, accepted outlines and strokes."""

from typing import Any, NamedTuple

from nenomimo.plugin.roi.session import Prompts


class Step(NamedTuple):
    """Something that the user did, and the prompts as they were before it."""

    kind: str
    before: Prompts
    layer: Any = None  # whose own last step of undo it was


class History:
    """Of one case."""

    def __init__(self) -> None:
        self.prompts = Prompts()
        self._steps: list[Step] = []

    @property
    def last(self) -> Step | None:
        """What Undo would take back."""
        return self._steps[-1] if self._steps else None

    def prompted(self, kind: str, prompts: Prompts) -> None:
        """Note other prompts. One drag of the slider is one step."""
        if prompts is not self.prompts and not (self.last and kind == self.last.kind == "grow"):
            self._steps.append(Step(kind, self.prompts))
        self.prompts = prompts

    def edited(self, layer: Any) -> None:
        """Note one step of a layer's own undo."""
        self._steps.append(Step("edit", self.prompts, layer))

    def accepted(self) -> None:
        """The last edit wrote the outline, so the next object starts."""
        self.prompts = Prompts()

    def undo(self) -> None:
        """Take back the last step."""
        if self._steps:
            _, self.prompts, layer = self._steps.pop()
            if layer is not None:
                layer.undo()

    def forget(self, layer: Any) -> None:
        """Drop the edits of a layer that has gone."""
        self._steps = [step for step in self._steps if step.layer is not layer]
