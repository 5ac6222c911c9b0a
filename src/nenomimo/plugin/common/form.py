"""A form for `Settings`, made from their declarations."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCompleter, QLabel
from superqt import QCollapsible

from nenomimo.core.measure.regions import TUMOUR
from nenomimo.core.settings import SPECS, Settings, Spec

_LABEL_WIDTH = 100


class Pair(widgets.Container):
    """Two numbers that are a range: raising the first pushes the second along."""

    def __init__(self, spec: Spec) -> None:
        self._low, self._high = (_number(spec, end) for end in spec.default)
        parts = [self._low, widgets.Label(value="to"), self._high]
        super().__init__(widgets=parts, layout="horizontal", labels=False)
        self.margins = (0, 0, 0, 0)
        self._low.changed.connect(lambda low: self._push(self._high, max(low, self._high.value)))
        self._high.changed.connect(lambda high: self._push(self._low, min(high, self._low.value)))

    @staticmethod
    def _push(end: widgets.Widget, value: float) -> None:
        end.value = value

    @property
    def value(self) -> tuple[Any, Any]:
        """The two ends."""
        return self._low.value, max(self._low.value, self._high.value)  # even in mid-push

    @value.setter
    def value(self, ends: tuple[Any, Any]) -> None:
        self._low.value, self._high.value = ends


def _number(spec: Spec, value: float) -> widgets.Widget:
    assert spec.limits is not None
    kind = widgets.SpinBox if isinstance(value, int) else widgets.FloatSpinBox
    box = kind(min=spec.limits[0], max=spec.limits[1], value=value, step=spec.step)
    box.native.setKeyboardTracking(False)  # typing 12 must not pass through 1
    if kind is widgets.FloatSpinBox:  # Qt rounds values and limits to the decimals that it shows
        box.native.setDecimals(len(f"{spec.limits[0]:.12f}".rstrip("0")) - 2)
        box.min, box.value = spec.limits[0], value
    return box


def field_for(name: str) -> widgets.Widget:
    """The field of one setting."""
    spec = SPECS[name]
    if spec.choices:
        field = widgets.ComboBox(choices=spec.choices, value=spec.default)
    elif isinstance(spec.default, bool):
        field = widgets.CheckBox(value=spec.default, text=spec.label)
    else:
        field = Pair(spec) if isinstance(spec.default, tuple) else _number(spec, spec.default)
    field.name, field.label, field.tooltip = name, spec.label, spec.help
    return field


def column(*parts: widgets.Widget, **options: Any) -> widgets.Container:
    """A container without margins of its own."""
    container = widgets.Container(widgets=list(parts), **options)
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(4)
    for part in parts:  # magicgui sizes labels before napari's font applies, and so unevenly
        if (line := part.native.parentWidget()) is not container.native:
            line.findChild(QLabel).setMinimumWidth(_LABEL_WIDTH)
    return container


def row(*parts: widgets.Widget) -> widgets.Container:
    """Widgets side by side."""
    return column(*parts, layout="horizontal", labels=False)


def folded(title: str, content: widgets.Container) -> QCollapsible:
    """A closed section."""
    section = QCollapsible(title)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.setDuration(0)
    section.addWidget(content.native)
    return section


class SettingsForm:
    """The fields of every setting, of which only those that matter to the model are shown."""

    def __init__(self) -> None:
        self.fields = {name: field_for(name) for name in SPECS}
        self.common = [field for name, field in self.fields.items() if not SPECS[name].rare]
        self.rare = [field for name, field in self.fields.items() if SPECS[name].rare]
        for field in self.fields.values():
            field.changed.connect(self.show_relevant)

    @property
    def settings(self) -> Settings:
        """What the form says. Hidden fields count as their defaults."""
        settings = Settings()
        for name, field in self.fields.items():  # what hides a field is declared before it
            if SPECS[name].applies(settings):
                settings = replace(settings, **{name: field.value})
        return settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        for name, value in asdict(settings).items():
            self.fields[name].value = value

    def show_relevant(self) -> None:
        """Hide the fields that the chosen model does not use."""
        settings = self.settings
        for name, field in self.fields.items():
            field.visible = SPECS[name].applies(settings)


def button(text: str, tooltip: str, action: Callable[[], object]) -> widgets.PushButton:
    """A button that calls `action`."""
    made = widgets.PushButton(text=text, tooltip=tooltip)
    made.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.changed.connect(lambda: action())
    return made


def regions_box(usual: str) -> widgets.LineEdit:
    """Labels to take together, as text. `usual` says what happens with none."""
    tooltip = "tumour gives whole, core and enhancing. Or name your own, as in deep=10+11, whole."
    box = widgets.LineEdit(label="regions", tooltip=tooltip)
    box.native.setPlaceholderText(usual)
    box.native.setCompleter(QCompleter(["tumour", *TUMOUR], box.native))
    return box
