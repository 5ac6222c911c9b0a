"""The Extract ROI dock."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import napari
from magicgui import widgets
from napari.layers import Image, Labels

from nenomimo.core.errors import InputError
from nenomimo.core.outline.outliner import MAX_GROWTH
from nenomimo.core.outline.picking import brightest_class, class_at, part_at
from nenomimo.core.outline.roi import Roi
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.common.dock import Dock, button
from nenomimo.plugin.common.form import column, field_for, folded, row
from nenomimo.plugin.common.saving import save_labels
from nenomimo.plugin.common.source import Part, Source
from nenomimo.plugin.layers.geometry import overlaps
from nenomimo.plugin.roi import canvas as roi_canvas
from nenomimo.plugin.roi.canvas import Canvas, Gesture
from nenomimo.plugin.roi.output import Target, split_image
from nenomimo.plugin.roi.session import Prompts, Session

Change = Callable[[Session, Prompts], Prompts]

_TOOLS = {
    "Box": (roi_canvas.BOX, "Drag around the region. Drag in another view to adjust its depth."),
    "Lasso": (
        roi_canvas.LASSO,
        "Draw around the region on one slice or several. Right button: cut out.",
    ),
    "Inside": (roi_canvas.INSIDE, "Click or scribble on what belongs. Right button: outside."),
    "Outside": (roi_canvas.OUTSIDE, "Click or scribble on what does not. Right button: inside."),
    "Part": (roi_canvas.INSIDE, "Click a label to take its connected part."),
    "Class": (roi_canvas.INSIDE, "Click a label to take all of it."),
}
SHORTCUTS = {
    "Find": "Shift+F",
    "Box": "Shift+B",
    "Lasso": "Shift+D",
    "Inside": "Shift+I",
    "Outside": "Shift+O",
    "Undo": "Shift+Z",
    "Accept": "Shift+Enter",
}


def _unchanged(_: Session, prompts: Prompts) -> Prompts:
    return prompts


class Request(NamedTuple):
    """A change of the prompts, waiting for its turn."""

    kind: str
    change: Change


class RoiWidget(Dock):
    """Outline one object after another."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.roi: Roi | None = None
        self.canvas = Canvas(self.viewer, self.on_gesture)
        self.buttons: dict[str, widgets.PushButton] = {}
        self._session: Session | None = None
        self._lead: Image | None = None
        self._history = [("", Prompts())]
        self._waiting: deque[Request] = deque()
        self._tool: str | None = None
        self._add_inputs()
        self._add_prompts()
        self._add_outputs()
        self.runner.say("Click inside the region, draw a box or a lasso around it, or press Find.")
        self.listen(self.viewer.layers.selection.events.active, self._on_selection)
        self.listen(self.viewer.dims.events.ndisplay, self._on_view)
        for name, key in SHORTCUTS.items():
            self.viewer.bind_key(key, self._presser(name), overwrite=True)

    def _add_inputs(self) -> None:
        self.image = self.layer_box("image", "The scan to outline on. Find needs FLAIR.", Image)
        self.contrasts = self.layer_list("contrasts", "Other scans of this patient.", Image)
        self.mask = self.layer_box(
            "mask", "Stay in its non-zero voxels.", Labels | Image, "automatic"
        )
        self.strip = field_for("strip")
        for field in (self.image, self.contrasts, self.mask, self.strip):
            field.changed.connect(self._on_inputs)
        self.add(column(self.image, self.contrasts.row, self.mask, self.strip))

    def _add_prompts(self) -> None:
        self._button("Find", "Propose the tumour. Press again for the next candidate.", self.find)
        self._button(
            "Brightest", "The paper's rule: take the brightest class.", self.pick_brightest
        )
        self._button("Undo", "Take back the last prompt.", self.undo)
        self._button(
            "Add ROI images", "Add the image inside and outside as layers.", self.add_images
        )
        self._button("Clear", "Start this object again.", self.clear)
        for name, (_, tooltip) in _TOOLS.items():
            self._button(name, tooltip, partial(self._toggle, name)).native.setCheckable(True)
        self.depth = widgets.FloatSpinBox(
            value=0, min=0, max=500, step=5, label="box depth", tooltip="In mm, around the slice."
        )
        self.depth.native.setSpecialValueText("automatic")
        self.depth.native.setDecimals(0)
        tooltip = "Move the outline outwards or inwards, in mm."
        self.grow = widgets.FloatSlider(
            value=0,
            min=-MAX_GROWTH / 2,
            max=MAX_GROWTH / 2,
            step=0.5,
            label="grow",
            tooltip=tooltip,
        )
        self.grow.changed.connect(self._on_grow)
        tooltip = "The segmentation to pick from. Without one, Nenomimo makes it."
        self.classes = self.layer_box("classes", tooltip, Labels, "segment now")
        self._picking = column(self.classes, self._row("Part", "Class", "Brightest"), labels=False)
        self.add(
            self._row("Find", "Box", "Lasso", "Inside", "Outside"),
            column(self.depth, self.grow),
            folded("Pick from a segmentation", self._picking),
            self._row("Undo", "Clear", "Add ROI images"),
            *self.runner.widgets,
        )

    def _add_outputs(self) -> None:
        self.target = Target(self)
        self._button(
            "Accept", "Write the outline, keep other labels, and start the next.", self.accept
        )
        self._button(
            "Save labels...",
            "Save that layer on the scan's grid.",
            lambda: save_labels(self, self.target.layer.value),
        )
        self.add(
            column(self.target.layer, self.target.label), self._row("Accept", "Save labels...")
        )

    def _button(self, name: str, tooltip: str, action: Callable[[], object]) -> widgets.PushButton:
        key = f" ({SHORTCUTS[name]})" if name in SHORTCUTS else ""
        self.buttons[name] = button(name, tooltip + key, action)
        return self.buttons[name]

    def _row(self, *names: str) -> widgets.Container:
        return row(*(self.buttons[name] for name in names))

    def _presser(self, name: str) -> Callable[[Any], None]:
        return lambda _: self.buttons[name].native.click()

    @property
    def prompts(self) -> Prompts:
        """What the outline in view was made from."""
        return self._history[-1][1]

    def shut_down(self) -> None:
        """Give back the mouse and the keys."""
        super().shut_down()
        self._let_go()
        for key in SHORTCUTS.values():
            self.viewer.bind_key(key, None, overwrite=True)
        self.canvas.close()

    def use(self, tool: str | None) -> None:
        """Choose what the mouse does. None gives it back to napari."""
        self._arm(None)
        if tool is not None:
            with self.explaining():
                if self.viewer.dims.ndisplay == 3:
                    raise InputError("Prompts are given on slices: switch the viewer to 2D.")
                self._current_session()
                self._arm(tool)
                self._ask("", _unchanged)  # get ready while the user aims

    def _arm(self, tool: str | None) -> None:
        self._tool = tool
        self.canvas.catch_mouse(_TOOLS[self._tool][0] if self._tool else None)
        for name in _TOOLS:
            self.buttons[name].native.setChecked(name == self._tool)

    def find(self) -> None:
        """Propose a region, or the next one."""
        self._ask("find", Session.next_candidate)

    def pick_brightest(self) -> None:
        """Take the brightest class."""
        self._pick(lambda session, labels: brightest_class(labels, session.images[0].load()))

    def undo(self) -> None:
        """Take back the last prompt."""
        self._ask("undo", lambda _, __: self._history[max(len(self._history) - 2, 0)][1])

    def clear(self) -> None:
        """Drop all prompts. Undo brings them back."""
        self._ask("clear", lambda _, __: Prompts())

    def accept(self) -> None:
        """Write the outline into the target, once the prompts given so far are in it."""
        self._ask("accept", _unchanged)

    def add_images(self) -> None:
        """Add the image inside the outline, and the image outside it."""
        with self.explaining():
            session, roi = self._current_session(), self._outline()
            for data, style in split_image(session.images[0].load(), roi.mask, self.image.value):
                self.viewer.add_image(data, **style, **session.source.layer_arguments())

    def _toggle(self, tool: str) -> None:
        self.use(None if tool == self._tool else tool)

    def _on_selection(self, _: Any) -> None:
        active = self.viewer.layers.selection.active
        if self._tool and (active not in (None, self.canvas.layer) or not self.canvas.open):
            self.use(None)

    def _on_view(self, _: Any) -> None:
        self.use(None)
        self.canvas.draw()

    def _on_inputs(self) -> None:
        if self._lead is not None and self._lead not in self.viewer.layers:
            self._let_go()  # the next scan may share its grid, and be another patient's
        elif self.roi is not None:
            self._ask("", _unchanged)

    def _on_grow(self, distance: float) -> None:
        if self._waiting and self._waiting[-1].kind == "grow":
            self._waiting.pop()
        self._ask("grow", lambda _, prompts: replace(prompts, grow=distance))

    def on_gesture(self, gesture: Gesture) -> None:
        """Take a click or a drag as a prompt for the tool in use."""
        path, across, depth = gesture.path, gesture.across, self.depth.value
        if self._tool == "Box":
            self._ask("box", lambda s, prompts: s.boxed(prompts, path[[0, -1]], across, depth))
        elif self._tool == "Lasso":
            adds = not gesture.right_button
            self._ask(
                "lasso", lambda session, prompts: session.lassoed(prompts, path, across, adds)
            )
        elif self._tool in ("Part", "Class"):
            pick = part_at if self._tool == "Part" else class_at
            self._pick(lambda _, labels: pick(labels, path[0]))
        elif self._tool:
            inside = (self._tool == "Inside") != gesture.right_button
            self._ask("mark", lambda session, prompts: session.marked(prompts, path, inside))

    def _pick(self, choose: Callable[[Session, Any], Any]) -> None:
        with self.explaining():
            layer = self.classes.value
            part = None if layer is None else self._labels(self._current_session().source, layer)

            def change(session: Session, _: Prompts) -> Prompts:
                return Prompts(
                    start=choose(session, session.placed(part) if part else session.classes)
                )

            self._ask("pick", change)

    def _part(self, source: Source, layer: Any) -> Part:
        return source.part(layer, self.image.value, self.viewer.dims)

    def _labels(self, source: Source, layer: Any) -> Part:
        return source.labels(layer, self.image.value, self.viewer.dims)

    def _current_session(self) -> Session:
        """The session for the layers now chosen. Prompts carry over to a scan on the same grid."""
        image, canvas = self.image.value, self.canvas
        if image is None:
            raise InputError("Open a scan first.")
        source = Source.of(image, self.viewer.dims)
        layers = self.contrasts.after(image)
        mask = None if self.mask.value is None else self._labels(source, self.mask.value)
        session = Session(
            source,
            [source.contrast(x, image, self.viewer.dims) for x in layers],
            mask,
            self.strip.value,
        )
        if canvas.layer is not None and not overlaps(canvas.layer, image):
            self._let_go()
            canvas.close()
        self._lead = image
        if not canvas.open:
            canvas.place(source)
        if self._session is None or not session.same_as(self._session):
            self._session = session
        return self._session

    def _let_go(self) -> None:
        """Leave the present scan. An outline that was not accepted stays in view."""
        self.runner.stop()
        self._waiting.clear()
        if self.roi is not None:
            self.canvas.hand_over()
        self._lead = self._session = self.target.layer.value = None
        self._arm(None)
        self._start_next()

    def _ask(self, kind: str, change: Change) -> None:
        with self.explaining():
            self._current_session()
            self._waiting.append(Request(kind, change))
            self._work()

    def _work(self) -> None:
        """Take the next request, unless one is under way. No click is ever dropped."""
        if self.runner.busy or not self._waiting or self._session is None:
            return
        request, session, before = self._waiting.popleft(), self._session, self.prompts

        def steps() -> Steps[tuple[Prompts, Roi | None, str]]:
            yield Progress("Outlining")
            with session.lock:
                prompts = request.change(session, before)
                roi = session.outline(prompts)
                words = _describe(prompts, roi)
                return prompts, roi if roi is not None and roi.voxels else None, words

        if request.kind in ("find", "pick"):
            self.runner.say("Looking...")
        self.runner.start(
            steps(), lambda made: self._show(request.kind, *made), failed=self._work, quiet=True
        )

    def _show(self, kind: str, prompts: Prompts, roi: Roi | None, words: str) -> None:
        if kind == "undo" and len(self._history) > 1:
            self._history.pop()
        elif kind == self._history[-1][0] == "grow":
            self._history[-1] = kind, prompts
        elif prompts is not self.prompts:
            self._history.append((kind, prompts))
        self.roi = roi
        self.canvas.show(prompts, self.roi)
        if kind == "find" and self.roi is not None:
            self.canvas.look_at(self.roi.mask)
        if kind != "grow" and not self._waiting:
            self._show_growth()
        if kind or words:
            self.runner.say(words)
        if kind == "accept":
            with self.explaining():
                self._write()
        self._work()

    def _show_growth(self) -> None:
        with self.grow.changed.blocked():
            self.grow.value = self.prompts.grow

    def _outline(self) -> Roi:
        if self.roi is None:
            raise InputError("There is no outline yet.")
        return self.roi

    def _write(self) -> None:
        roi, source = self._outline(), self._current_session().source
        if self.target.layer.value is None:
            tool = self._tool
            self.target.add_layer(source)
            self._arm(tool)
            # Making the layer held the viewer up for long enough, so the writing waits a turn.
            self._waiting.appendleft(Request("accept", _unchanged))
        else:
            self.runner.say(self.target.write(roi, self._part(source, self.target.layer.value)))
            self._start_next()

    def _start_next(self) -> None:
        self._history, self.roi = [("", Prompts())], None
        self.canvas.show(self.prompts, None)
        self._show_growth()


def _describe(prompts: Prompts, roi: Roi | None) -> str:
    if roi is None:
        return ""
    size = [roi.summary] if roi.voxels else []
    if prompts.candidate is not None and roi.candidates:
        size.insert(0, f"Candidate {prompts.candidate + 1} of {roi.candidates}.")
    return " ".join([*size, *roi.notes])
