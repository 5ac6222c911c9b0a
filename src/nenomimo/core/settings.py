"""Models and settings, each declared once. The API, the form and the flags derive from here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, NamedTuple

from nenomimo.core.errors import InputError


class Model(NamedTuple):
    """A family of class densities, a way of fitting it, and a spatial prior."""

    family: str
    fit: str
    prior: str | None
    summary: str

    @property
    def adaptive(self) -> bool:
        """Whether the image is denoised first, and classes may blend."""
        return self.prior == "denoising"


MODELS = {
    "adaptive": Model("gaussian", "em", "denoising", "corrects noise, bias and partial volume"),
    "msnburr": Model("msnburr", "gibbs", None, "Nenomimo: skewed, long-tailed classes"),
    "fssn": Model("fssn", "gibbs", None, "Nenomimo: skewed normal classes"),
    "wscfmm": Model("gaussian", "em", "wscfmm", "spatial mixture with a weight factor"),
    "scmm": Model("gaussian", "em", "scmm", "spatially constrained mixture"),
    "svfmm": Model("gaussian", "em", "svfmm", "spatially variant mixture, by gradient steps"),
    "gmm": Model("gaussian", "em", None, "Gaussian mixture"),
    "ggmm": Model("generalised", "em", None, "generalised Gaussian mixture"),
}
FAMILY_NAMES = ("gaussian", "generalised", "fssn", "msnburr")
MAX_CLASSES = 32


@dataclass(frozen=True)
class Spec:
    """What a setting means, what it may be, and when it matters."""

    label: str
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    step: float = 1
    applies: Callable[[Settings], bool] = lambda _: True
    rare: bool = False
    default: Any = None


def _setting(default: Any, label: str, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(label, help, default=default, **more)})


def _spatial(settings: Settings) -> bool:
    return settings.definition.prior is not None and not _adaptive(settings)


def _adaptive(settings: Settings) -> bool:
    return settings.definition.adaptive


def _sampled(settings: Settings) -> bool:
    return settings.definition.fit == "gibbs"


@dataclass(frozen=True)
class Settings:
    """Everything that decides a segmentation besides the image and its mask.

    Parameters
    ----------
    """

    model: str = _setting(
        "adaptive",
        "model",
        "; ".join(f"{name}: {row.summary}" for name, row in MODELS.items()) + ".",
        choices=tuple(MODELS),
    )
    k: tuple[int, int] = _setting(
        (3, 9),
        "classes (K)",
        "The number of classes, or a range from which the best silhouette is chosen.",
        limits=(2, MAX_CLASSES),
    )
    weight: float = _setting(
        0.25,
        "weight factor",
        "WSCFMM's weight on the spatial prior. Lower follows the intensities, higher smooths.",
        limits=(0.001, 100),
        step=0.05,
        applies=lambda settings: settings.model == "wscfmm",
    )
    beta: float = _setting(
        2.0,
        "beta",
        "How strongly neighbouring voxels are drawn to the same class.",
        limits=(0.001, 100),
        step=0.25,
        applies=_spatial,
    )
    bias: str = _setting(
        "auto",
        "correct bias",
        "Take out a smooth drift in brightness. auto does so for the adaptive model alone.",
        choices=("auto", "on", "off"),
    )
    strip: str = _setting(
        "auto",
        "remove skull",
        "Leave out all but the brain. auto does so if no mask is given and it sees a whole head.",
        choices=("auto", "on", "off"),
    )
    smoothing: float = _setting(
        1.0,
        "smoothing",
        "A multiple of the smoothing that the measured noise calls for. 0 turns it off.",
        limits=(0.0, 10),
        step=0.25,
        applies=_adaptive,
        rare=True,
    )
    partial_volume: bool = _setting(
        True,
        "partial volume",
        "Allow for voxels that hold two classes.",
        applies=_adaptive,
        rare=True,
    )
    family: str = _setting(
        "auto",
        "class shape",
        "The family of the class densities. auto is the model's own.",
        choices=("auto", *FAMILY_NAMES),
        applies=lambda settings: not _adaptive(settings),
        rare=True,
    )
    fit: str = _setting(
        "auto",
        "fit by",
        "em finds the best parameters; gibbs samples their posterior. auto is the model's own.",
        choices=("auto", "em", "gibbs"),
        applies=lambda settings: settings.definition.prior is None,
        rare=True,
    )
    order: int = _setting(
        1,
        "neighbourhood",
        "1: faces (4 neighbours in 2D, 6 in 3D). 2: edges too (8, 18). 3: corners too (8, 26).",
        limits=(1, 3),
        applies=_spatial,
        rare=True,
    )
    tolerance: float = _setting(
        1e-4,
        "tolerance",
        "Stop when the mean log-likelihood of a voxel changes by less than this.",
        limits=(1e-8, 1),
        step=1e-5,
        applies=lambda settings: settings.definition.prior is not None,
        rare=True,
    )
    max_iterations: int = _setting(
        300,
        "iteration limit",
        "Stop EM after this many iterations, and report that it did not converge.",
        limits=(1, 100_000),
        applies=lambda settings: not _sampled(settings),
        rare=True,
    )
    sweeps: int = _setting(
        500,
        "sweeps",
        "Gibbs sweeps in each chain. The first half is discarded.",
        limits=(20, 100_000),
        step=100,
        applies=_sampled,
        rare=True,
    )
    chains: int = _setting(
        4,
        "chains",
        "Chains for the chosen K. They are compared to judge convergence.",
        limits=(1, 16),
        applies=_sampled,
        rare=True,
    )
    skew_range: tuple[float, float] = _setting(
        (0.05, 50.0),
        "skew range",
        "Bounds on the skew (gamma) of a class. 1 is symmetric.",
        limits=(0.001, 1000),
        step=0.05,
        applies=lambda settings: settings.definition.family in ("fssn", "msnburr"),
        rare=True,
    )
    confine: bool = _setting(
        True,
        "confine classes",
        "Keep a wide class from claiming intensities beyond the modes of its neighbours.",
        rare=True,
    )
    seed: int = _setting(
        0,
        "seed",
        "Fixes the random draws, so that a run can be repeated.",
        limits=(0, 2**31 - 1),
        applies=_sampled,
        rare=True,
    )

    def __post_init__(self) -> None:
        for name, spec in SPECS.items():
            object.__setattr__(self, name, _checked(name, spec, getattr(self, name)))
        if self.definition.prior is not None and self.fit == "gibbs":
            raise InputError(f"{self.model} is fitted by EM only: leave fit at auto.")
        if self.definition.adaptive and self.definition.family != "gaussian":
            raise InputError("adaptive gets its skew from partial volume: leave family at auto.")

    @classmethod
    def of(cls, **values: Any) -> Settings:
        """Settings from names that a user typed."""
        if unknown := sorted(values.keys() - SPECS.keys()):
            raise InputError(f"{unknown[0]} is not a setting: choose from {', '.join(SPECS)}.")
        return cls(**values)

    @property
    def corrects_bias(self) -> bool:
        """Whether a bias field is fitted."""
        return self.bias == "on" or (self.bias == "auto" and self.definition.adaptive)

    @property
    def definition(self) -> Model:
        """The model, with the family and fit that were asked for in place of its own."""
        chosen = {"family": self.family, "fit": self.fit}
        return MODELS[self.model]._replace(**{k: v for k, v in chosen.items() if v != "auto"})


SPECS: dict[str, Spec] = {item.name: item.metadata["spec"] for item in fields(Settings)}
Settings.__doc__ = (Settings.__doc__ or "") + "\n".join(
    f"{name} : {type(spec.default).__name__}, default {spec.default!r}\n    {spec.help}"
    for name, spec in SPECS.items()
)


def _checked(name: str, spec: Spec, value: Any) -> Any:
    """The value in the type of its default, or an error that says what is allowed."""
    if spec.choices:
        if not isinstance(value, str) or value not in spec.choices:
            raise InputError(f"{name} must be one of {', '.join(spec.choices)}, not {value!r}.")
        return value
    if isinstance(spec.default, bool):
        if value not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return bool(value)
    if not isinstance(spec.default, tuple):
        return _number(name, spec, type(spec.default), value)
    pair = (value, value) if isinstance(value, Real) else value
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{name} must be one number or a (lowest, highest) pair, not {value!r}.")
    low, high = (_number(name, spec, type(spec.default[0]), end) for end in pair)
    if low > high:
        raise InputError(f"The {name} range {low} to {high} is reversed: put the lower first.")
    return low, high


def _number(name: str, spec: Spec, kind: type, value: Any) -> Any:
    low, high = spec.limits or (-math.inf, math.inf)
    if not isinstance(value, Real) or not low <= float(value) <= high or kind(value) != value:
        noun = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {noun} from {low} to {high}, not {value!r}.")
    return kind(value)
