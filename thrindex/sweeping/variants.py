"""The model and the data at each point of a sweep."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

from thrindex.activity import dataset_for
from thrindex.api import compile, is_artifact
from thrindex.check.targets import check_dt
from thrindex.data.dataset import Dataset
from thrindex.data.held import Held
from thrindex.data.options import Options
from thrindex.diagnostics import Code, error
from thrindex.ir.graph import Builder
from thrindex.ir.network import Network
from thrindex.model import FilePath, Model
from thrindex.passes import lower
from thrindex.retarget import retarget
from thrindex.sweeping.point import Labelled
from thrindex.sweeping.window import Window
from thrindex.targets.catalogue import find_target


class Variants:
    def __init__(
        self, model: Model | FilePath, fixed: Mapping[str, str], target: str | None, round_delays: bool
    ) -> None:
        """`fixed` has the definitions that all points share."""
        self._path = None if isinstance(model, Model) or is_artifact(Path(model)) else Path(model)
        self._fixed, self._round_delays = dict(fixed), round_delays
        self.base = model if isinstance(model, Model) else compile(model, defines=fixed)
        self._target = (
            self.base.network.target if target is None else find_target(str(target), self.base.targets)
        )

    @cached_property
    def is_untrained(self) -> bool:
        """Whether anything that it learns still starts from a random draw."""
        builder = Builder(self.base.design.graph)
        return any(node.op == "learn" and builder.is_drawn(node.args[0]) for node in builder.nodes)

    def require_definable(self, names: list[str]) -> None:
        if self._path is None and (others := [name for name in names if name != "T"]):
            message = f"`{others[0]}` cannot be swept in a model that is already built"
            raise error(
                Code.RUN_OPTION, message, fix="sweep its `.thr` source; an artifact can sweep T and `--dt`"
            )

    def authored(self, defines: Mapping[str, str]) -> Model:
        """It knows the target by name, even if that came from a file."""
        model = self._authored(defines)
        return Model(model.design, model.network, targets={self._target.name: self._target})

    def goal(self, dt: str | None) -> dict[str, Any]:
        """As arguments of `retarget` and `train`. A variant of an artifact keeps what that was built for."""
        network = self.base.network
        if dt is None and network.retimed_from and self._target == network.target:
            dt = f"{network.dt.numerator} s / {network.dt.denominator}"
        return {"target": self._target.name, "dt": dt, "round_delays": self._round_delays}

    def built(self, model: Model, dt: str | None, any_delays: bool = False) -> Model:
        return retarget(model, self._target.name, self.goal(dt)["dt"], self._round_delays or any_delays)

    def _authored(self, defines: Mapping[str, str]) -> Model:
        if not defines:
            return self.base
        if self._path:
            return compile(self._path, defines=self._fixed | dict(defines))
        design, text = self.base.design, defines["T"]
        steps = Fraction(text) if text.isascii() and text.isdigit() else check_dt(text) / design.dt
        if steps.denominator != 1 or steps < 1:
            raise error(Code.DURATION_OFF_GRID, f"T = {text} is not a whole number of steps, from 1")
        design = design._replace(steps=int(steps))
        return Model(design, lower(design))


class Data:
    """Read once for each way of binning it that comes up in a row."""

    def __init__(self, given: Any, network: Network, options: Options, follows_length: bool) -> None:
        self.source, self._follows_length = dataset_for(network, given, options).source, follows_length
        self._latest: tuple[object, Labelled] | None = None

    def fitted(self, network: Network, authored_steps: int) -> Dataset:
        source = Window(self.source, authored_steps) if self._follows_length else self.source
        return Dataset(source, network, source.options)

    def labelled(self, network: Network, authored_steps: int) -> Labelled:
        classes = network.layers[network.output].size
        key = network.input, network.dt, network.steps, network.precision, authored_steps, classes
        if self._latest is None or self._latest[0] != key:
            batches = self.fitted(network, authored_steps).batches()
            self._latest = key, Labelled(Held(each._replace(y=each.labels(classes)) for each in batches))
        return self._latest[1]
