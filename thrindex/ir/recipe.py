"""How a model is trained: the keys of its `train` block, which flags and Python arguments share."""

import math
from typing import Any, Literal, NamedTuple, get_args

from thrindex.diagnostics import Code, Span, did_you_mean, error, listed

Surrogate = Literal["fast_sigmoid", "arctan", "triangle"]
USUAL_RATE = 0.001
"""Where no learning rate is given. A training on few samples raises it."""


class Recipe(NamedTuple):
    epochs: int = 30
    batch_size: int = 32
    optimizer: Literal["adamw", "adam"] = "adamw"
    learning_rate: float | None = None
    delay_learning_rate: float = 0.1
    weight_decay: float = 0.0
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    clip: float = 1.0
    surrogate: Surrogate = "arctan"
    slope: float = 0.0
    detach_reset: bool = False
    delay_blur: float = 0.25
    loss_scale: float = 1.0
    label_smoothing: float = 0.0
    dropout: float = 0.0
    rate_penalty: float = 0.0
    time_jitter: float = 0.0
    time_stretch: float = 0.0
    channel_jitter: int = 0
    initial_activity: float = 0.05
    validation: float = 0.1
    seed: int = 0

    @property
    def changed(self) -> dict[str, Any]:
        """The settings that are not at their defaults."""
        return {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}

    @property
    def rate(self) -> float:
        return USUAL_RATE if self.learning_rate is None else self.learning_rate


DEFAULTS = Recipe()


def default_text(key: str) -> str:
    """As a `train` block would give it."""
    value = getattr(DEFAULTS._replace(learning_rate=USUAL_RATE), key)
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


class Key(NamedTuple):
    summary: str
    least: float = 0
    below: float = math.inf


KEYS = {
    "epochs": Key("passes through the training data", 1, 1e9),
    "batch_size": Key("samples in each step of the optimizer", 1, 1e9),
    "optimizer": Key("`adamw` decays weights directly, and `adam` through their gradient"),
    "learning_rate": Key("the size of a step, relative to each parameter's own scale"),
    "delay_learning_rate": Key("the size of a delay's step, in steps of dt"),
    "weight_decay": Key("how strongly weights are drawn to 0"),
    "schedule": Key("how the learning rates fall, after a short warm-up"),
    "clip": Key("the largest norm of a gradient; 0 for any"),
    "surrogate": Key("the function that stands for a spike's derivative"),
    "slope": Key("how sharp the surrogate is; 0 for its usual value", 0, 1e9),
    "detach_reset": Key("whether the statements of `spike` are hidden from the gradient"),
    "delay_blur": Key("how far learned delays are smeared at first, as a share of their range", 0, 10),
    "loss_scale": Key("the factor on the decoder's scores in the cross-entropy", 1e-30),
    "label_smoothing": Key("the share of a label that is spread over all classes", 0, 1),
    "dropout": Key("the share of hidden neurons that each sample does without", 0, 1),
    "rate_penalty": Key("the loss for the mean square of hidden neurons' spikes per step"),
    "time_jitter": Key("the most by which a sample is moved in time, as a duration or steps", 0, 1e9),
    "time_stretch": Key("the largest share by which a sample is made faster or slower", 0, 1),
    "channel_jitter": Key(
        "the most by which a sample is moved along its channels, or rows and columns", 0, 1e9
    ),
    "initial_activity": Key(
        "the spikes per neuron and step to which drawn weights are scaled; 0 leaves them", 0, 1
    ),
    "validation": Key("the share of the data that is held out, to pick the epoch", 0, 1),
    "seed": Key("for initial draws, the split, the order of samples, dropout and jitter", 0, 2**63),
}
ELSEWHERE = {
    "lr": "learning_rate",
    "rate": "learning_rate",
    "batch": "batch_size",
    "optimiser": "optimizer",
    "delay_lr": "delay_learning_rate",
    "scheduler": "schedule",
}
"""What other tools call some keys."""


def kind_of(key: str) -> Any:
    """The type of the values that a key may be given."""
    kind = Recipe.__annotations__[key]
    return float if kind == float | None else kind


def choices(key: str) -> tuple[str, ...]:
    """The words that a key takes, if it takes words."""
    return get_args(kind_of(key))


def require_key(key: str, span: Span | None = None) -> None:
    if key not in KEYS:
        fix = did_you_mean(ELSEWHERE.get(key, key), KEYS, f"use {listed(KEYS)}")
        raise error(Code.UNKNOWN_NAME, f"training has no setting `{key}`", span, "unknown", fix=fix)


def checked_setting(key: str, value: Any, span: Span | None = None) -> Any:
    """The value in the type of its field."""
    require_key(key, span)
    kind, (_, least, below) = kind_of(key), KEYS[key]
    if choices(key) or kind is bool:
        fits, wanted = value in (choices(key) or (False, True)), listed(choices(key) or ("true", "false"))
        kind = str if choices(key) else bool
    else:
        is_number = (
            hasattr(value, "__float__") and not isinstance(value, bool) and not getattr(value, "ndim", 0)
        )
        fits = is_number and least <= value < below and (kind is float or value == int(value))
        wanted = f"a {'whole ' * (kind is int)}number from {least:g}" + f" to below {below:g}" * (
            below < math.inf
        )
    if not fits:
        raise error(Code.OUT_OF_RANGE, f"`{key}` must be {wanted}, not {str(value)[:40]}", span)
    return kind(value)


def amended(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    return recipe._replace(**{key: checked_setting(key, value) for key, value in settings.items()})
