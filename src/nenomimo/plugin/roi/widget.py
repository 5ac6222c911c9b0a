"""The Extract ROI dock."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import napari
from magicgui import widgets
from napari.layers import Image, Labels

from nenomimo.core.errors import InputError
from nenomimo.core.outline.outliner import MAX_GROWTH
from nenomimo.core.outline.picking import brightest_class, picked
from nenomimo.core.outline.roi import Roi
from nenomimo.io.naming import Case
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import column, field_for, folded, row
from nenomimo.plugin.common.saving import save_labels
from nenomimo.plugin.common.source import Part, Source
from nenomimo.plugin.layers.cases import layers_in
from nenomimo.plugin.layers.geometry import overlaps, same_grid
from nenomimo.plugin.layers.labels import SETTINGS
from nenomimo.plugin.roi.canvas import Canvas, Gesture
from nenomimo.plugin.roi.finding import Finding
from nenomimo.plugin.roi.history import History
from nenomimo.plugin.roi.output import ADD, REPLACE, Target, split_image
from nenomimo.plugin.roi.queue import Change, Queue, Request, Then
from nenomimo.plugin.roi.scheme_panel import SchemePanel
from nenomimo.plugin.roi.session import Correction, Prompts, Session, describe
from nenomimo.plugin.roi.tidying import Tidying
from nenomimo.plugin.roi.tools import SHORTCUTS, TOOLS, TOOLTIPS


def _unchanged(_: Session, prompts: Prompts) -> Prompts:
    return prompts


class RoiWidget(Dock):
    """Outline one object after another."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.roi: Roi | None = None
        self.canvas = Canvas(self.viewer, self.on_gesture)
        self._history, self._queue = History(), Queue(self, self._state, self._show)
        self._session: Session | None = None
        self._scan: Image | None = None  # that the prompts were given on
        self._case: Case | None = None
        self._tool: str | None = None
        self._last_tool: str | None = None  # that the user chose
        self._add_fields()
        self._add_buttons()
        self._lay_out()
        self.runner.say("Click inside the region, draw a box or a lasso around it, or press Find.")
        self.listen(self.viewer.layers.selection.events.active, self._on_selection)
        self.listen(self.viewer.layers.events.removed, self._on_removed)
        self.listen(self.viewer.dims.events.ndisplay, self._on_view)
        self.listen(self.desk.painted, self._on_paint)
        self.listen(self.desk.target_chosen, self._on_new_case)
        self.desk.start_drag, self.desk.settle = self._start_drag, self._settle
        self._case = self.case

    def _add_fields(self) -> None:
        self.image = self.scan_box("The scan to outline on.")
        self.contrasts = self.layer_list("contrasts", "Other scans of this patient.", Image)
        tooltip = "Stay in its non-zero voxels."
        self.mask = self.layer_box("mask", tooltip, Labels | Image, "automatic")
        self.strip = field_for("strip")
        for field in (self.image, self.contrasts, self.mask, self.strip):
            field.changed.connect(self._on_inputs)
        tooltip = "In mm, around the slice."
        self.depth = widgets.FloatSpinBox(
            min=0, max=500, step=5, label="box depth", tooltip=tooltip
        )
        self.depth.native.setSpecialValueText("automatic")
        self.depth.native.setDecimals(0)
        self.depth.native.editingFinished.connect(self.give_back_keys)
        tooltip, most = "Move the outline outwards or inwards, in mm.", MAX_GROWTH / 2
        self.grow = widgets.FloatSlider(
            min=-most, max=most, step=0.5, label="grow", tooltip=tooltip
        )
        self.grow.value = 0
        self.grow.changed.connect(self._on_grow)
        tooltip = "The segmentation to pick from. With no labels at all, Nenomimo makes one."
        self.classes = self.layer_box("pick from", tooltip, Labels, "automatic")
        self.target, self.scheme = Target(self), SchemePanel(self)
        self.tidying, self.finding = Tidying(self), Finding(self)
        self.canvas.brush_width = lambda: self.tidying.brush.value

    def _add_buttons(self) -> None:
        actions: dict[str, Callable[[], object]] = {
            "Find": self.finding.find,
            "Find all": self.finding.find_all,
            "Tumour parts": self.finding.divide,
            "Brightest": self.pick_brightest,
            "Undo": self.undo,
            "Clear": lambda: self.ask("clear", lambda _, __: Prompts()),
            "Add ROI images": self.add_images,
            "Accept": lambda: self.in_turn(self._accept),
            "Save labels...": lambda: self._settle(self._save),
            "Next contrast": self.next_contrast,
            "Hide labels": self.toggle_labels,
        }
        for name, action in (actions | {x: partial(self._toggle, x) for x in TOOLS}).items():
            made = self.button(name, TOOLTIPS[name], action, SHORTCUTS.get(name))
            made.native.setCheckable(name in TOOLS)
        self.bind("Control+Z", self.undo)
        for number in range(1, 10):
            self.bind(str(number), partial(self.in_turn, partial(self.target.choose, number)))

    def _lay_out(self) -> None:
        def buttons(*names: str) -> widgets.Container:
            return row(*(self.buttons[name] for name in names))

        fields = column(self.mask, self.strip, self.depth, self.classes, self.finding.t1ce)
        self._more = column(fields, buttons("Class", "Brightest", "Add ROI images"), labels=False)
        self.add(
            column(self.image, self.contrasts.row, self.scheme.preset),
            buttons("Next contrast", "Hide labels"),
            buttons("Find", "Find all", "Tumour parts"),
            buttons("Box", "Lasso", "Part"),
            buttons("Inside", "Outside", "Brush"),
            column(self.grow),
            self.target.widget,
            buttons("Undo", "Clear", "Accept", "Save labels..."),
            *self.runner.widgets,
            self.tidying.section,
            self.scheme.section,
            folded("More", self._more),
        )

    @property
    def prompts(self) -> Prompts:
        """What the outline in view was made from."""
        return self._history.prompts

    def shut_down(self) -> None:
        """Give back the mouse and the keys."""
        super().shut_down()
        self._let_go()
        self.canvas.close()
        self.desk.start_drag, self.desk.settle = lambda *_: None, lambda then: then()

    # What the buttons do.

    def use(self, tool: str | None) -> None:
        """Choose what the mouse does. None gives it back to napari."""
        self._arm(None)
        if tool is not None:
            with self.explaining():
                if self.viewer.dims.ndisplay == 3:
                    raise InputError("Prompts are given on slices: switch the viewer to 2D.")
                self._current_session()
                self._arm(tool)
                self.ask("", _unchanged)  # get ready while the user aims

    def pick_brightest(self) -> None:
        """Take the brightest class."""

        def choose(session: Session, labels: Any) -> Prompts:
            return Prompts(start=brightest_class(labels, session.images[0].load()))

        self._pick(self.classes.value, choose)

    def undo(self) -> None:
        """Take back the last prompt, accept or stroke."""

        def step_back() -> str:
            step, before = self._history.last, self.prompts
            self._history.undo()
            self.bearings.refresh()
            if self.prompts is not before:
                self.ask("undo", _unchanged)
            return "Undone." if step else "There is nothing to undo."

        self.in_turn(step_back)

    def add_images(self) -> None:
        """Add the image inside the outline, and the image outside it."""
        with self.explaining():
            session, roi = self._current_session(), self._outline()
            for data, style in split_image(session.images[0].load(), roi.mask, self.image.value):
                self.viewer.add_image(data, **style, **session.source.layer_arguments())

    def next_contrast(self) -> None:
        """Show it. An outline under way stays as it is, and the next one is made on this scan."""
        if scans := self.desk.scans(self.case):
            at = scans.index(self.desk.shown) if self.desk.shown in scans else -1
            self.desk.show(scans[(at + 1) % len(scans)])
            self.in_turn(self._follow_view)

    def toggle_labels(self) -> None:
        """Hide the case's labels and the outline, or show them again."""
        layers = layers_in(self.case, self.viewer.layers, Labels)
        visible = not any(layer.visible for layer in layers)
        for layer in layers:
            layer.visible = visible

    def on_gesture(self, gesture: Gesture) -> None:
        """Take a click or a drag as a prompt for the tool in use."""
        (path, across, right), depth, tool = gesture, self.depth.value, self._tool
        if tool == "Box":
            self.ask("box", lambda s, prompts: s.boxed(prompts, path[[0, -1]], across, depth))
        elif tool == "Lasso":
            self.ask("lasso", lambda s, prompts: s.lassoed(prompts, path, across, not right))
        elif tool == "Brush":
            self.tidying.stroke(gesture)
        elif tool in ("Part", "Class"):
            self._correct(path[0], whole=tool == "Class")
        elif tool:
            inside = (tool == "Inside") != right
            self.ask("mark", lambda session, prompts: session.marked(prompts, path, inside))

    def _toggle(self, tool: str) -> None:
        self._last_tool = None if tool == self._tool else tool
        self.use(self._last_tool)

    def _arm(self, tool: str | None) -> None:
        self._tool = tool
        self.canvas.catch_mouse(TOOLS[tool] if tool else None)
        for name in TOOLS:
            self.buttons[name].native.setChecked(name == tool)

    def _correct(self, point: Any, *, whole: bool) -> None:
        """Start from a label. Unless it is a class of a fit, Accept then writes it back."""
        others = self.desk.layers(Labels, self.case)
        layer = self.classes.value or self.target.layer.value or next(iter(others), None)
        ours = layer is not None and same_grid(layer, self.image.value)
        if layer is not None and SETTINGS in layer.metadata:
            ours = layer is self.target.layer.value
        if ours:
            self.target.layer.value = layer
        scheme = self.desk.scheme if ours else None

        def choose(_: Session, labels: Any) -> Prompts:
            label, mask = picked(labels, point, scheme, whole=whole)
            return Prompts(start=mask, corrects=Correction(label, mask) if ours else None)

        self._pick(layer, choose)

    def _pick(self, layer: Labels | None, choose: Callable[[Session, Any], Prompts]) -> None:
        with self.explaining():
            source, dims = self._current_session().source, self.viewer.dims
            part = None if layer is None else source.labels(layer, self.image.value, dims)
            self.ask("pick", lambda s, _: choose(s, s.placed(part) if part else s.classes))

    # The queue.

    def ask(self, kind: str, change: Change, then: Then | None = None) -> None:
        """Change the prompts, once those given so far are in the outline."""
        self._queue.add(Request(kind, change, then))

    def in_turn(self, then: Then) -> None:
        """Do something, once the prompts given so far are in the outline."""
        self._queue.add(Request("", None, then))

    def _state(self) -> tuple[Session, Prompts]:
        return self._current_session(), self.prompts

    def _current_session(self) -> Session:
        """The session for the layers now chosen. Prompts carry over to a contrast on their grid."""
        if (image := self.image.value) is None:
            raise InputError("Open a scan first.")
        dims, layers = self.viewer.dims, self.contrasts.after(image)
        source = Source.of(image, dims)
        mask = None if self.mask.value is None else source.labels(self.mask.value, image, dims)
        parts = [source.contrast(layer, image, dims) for layer in layers]
        session = Session(source, parts, mask, self.strip.value)
        if self.canvas.layer is not None and not overlaps(self.canvas.layer, image):
            self._let_go()
            self.canvas.close()
        self._scan, self._case = image, self.case
        if not self.canvas.open:
            self.canvas.place(source)
        if self._session is None or not session.same_as(self._session):
            self._session = session
        return self._session

    def _show(self, kind: str, prompts: Prompts, roi: Roi | None) -> None:
        new = (self.roi is None and kind != "undo") or kind in ("find", "pick")
        self._history.prompted(kind, prompts)
        self._display(roi if roi is not None and roi.voxels else None)
        if new and self.roi is not None:
            self.canvas.look_at(*self.roi.cropped, stay=kind != "find")
        if kind == "pick" and prompts.corrects:
            self._arm("Inside")
        if words := describe(prompts, roi):
            self.runner.say(words)
        elif kind:
            self.runner.say("")

    def _display(self, roi: Roi | None) -> None:
        before, prompts, self.roi = self.canvas.prompts, self.prompts, roi
        self.canvas.show(prompts, roi)
        layer = self.canvas.layer
        self.desk.ledger.outline = None if roi is None or layer is None else (layer, roi)
        self.bearings.refresh()
        if prompts.corrects is not before.corrects:
            self.target.mode.value = REPLACE if prompts.corrects else ADD
            self.target.choose((prompts.corrects or self.target.pen).label)
        if not self._queue.waiting:
            with self.grow.changed.blocked():
                self.grow.value = prompts.grow

    # Writing.

    def shown_part(self) -> Part:
        """The voxels of the scan in view."""
        source = self._current_session().source
        return source.part(self.desk.shown or self.image.value, self.image.value, self.viewer.dims)

    def written_part(self) -> Part:
        """The voxels of the layer that is written to, which is made if need be."""
        source, tool = self._current_session().source, self._tool
        if self.target.layer.value is None:
            self.target.add_layer(source)
            self._arm(tool)
        return source.part(self.target.layer.value, self.image.value, self.viewer.dims)

    def _outline(self) -> Roi:
        if self.roi is None:
            raise InputError("There is no outline yet.")
        return self.roi

    def contrast_part(self, layer: Image) -> Part:
        """The voxels of one of the case's scans."""
        return self._current_session().source.contrast(layer, self.image.value, self.viewer.dims)

    def consume(self, write: Callable[[], str]) -> str:
        """Make an edit that uses up the outline, and start the next object."""
        last, words = self._history.last, write()
        if self._history.last is last:  # nothing changed, but Undo still brings the outline back
            self._history.prompted("clear", Prompts())
        self._history.accepted()
        self._display(None)
        self.target.mode.value = ADD
        return words

    def _write(self) -> str:
        roi, corrects = self._outline(), self.prompts.corrects
        return self.consume(lambda: self.target.accept(roi, corrects, self.written_part()))

    def _accept(self) -> str:
        lesion, words = self.prompts.lesion, self._write()
        if lesion:
            self.ask("find", lambda session, _: session.next_lesion(Prompts(lesion=lesion)))
        else:
            self._follow_view()
        return words

    def _settle(self, then: Callable[[], object]) -> None:
        """Accept any outline on screen, and go on only if that works."""

        def settled() -> None:
            if self.roi is not None:
                self.runner.say(self._write())
            then()

        self.in_turn(settled)

    def _save(self) -> None:
        save_labels(self, self.target.layer.value)

    # Following the viewer.

    def _follow_view(self) -> None:
        shown, image = self.desk.shown, self.image.value
        if self.prompts.empty and shown in self.image.choices and image and same_grid(shown, image):
            self.image.value = shown

    def _start_drag(self, point: Any, pixel: Any, across: int, right: bool) -> Any:
        self.give_back_keys()
        return self.canvas.start(point, pixel, across, right)

    def _on_selection(self, _: Any) -> None:
        active = self.viewer.layers.selection.active
        if self._tool and (active not in (None, self.canvas.layer) or not self.canvas.open):
            self.use(None)

    def _on_view(self, _: Any) -> None:
        self.use(None)
        self.canvas.draw()

    def _on_removed(self, event: Any) -> None:
        self._history.forget(event.value)

    def _on_paint(self, layer: Labels) -> None:
        if self.desk.case_of(layer) == self.case:
            self._history.edited(layer)

    def _on_new_case(self, layer: Labels) -> None:
        """The worklist has opened one. The tool in hand stays in hand."""
        self.contrasts.chosen = self.desk.scans(self.case)
        self.target.layer.value = layer
        self.runner.say("")
        self.use(self._last_tool)

    def _on_inputs(self) -> None:
        gone = self._scan is not None and self._scan not in self.viewer.layers
        if gone or self._case != self.case:
            self._let_go()
            self.canvas.close()
            self._case = self.case
            self.target.start_case()
        elif self.roi is not None or self._tool:
            self.ask("", _unchanged)

    def _on_grow(self, distance: float) -> None:
        if self._queue.waiting and self._queue.waiting[-1].kind == "grow":
            self._queue.waiting.pop()
        self.ask("grow", lambda _, prompts: replace(prompts, grow=distance))

    def _let_go(self) -> None:
        """Leave the present scan. An outline that was not accepted stays as a layer."""
        self._queue.stop()
        if self.roi is not None:
            self.canvas.hand_over()
        self._scan = self._session = self.target.layer.value = None
        self._history = History()
        self._arm(None)
        self._display(None)
