"""A compiled model, as Python users hold it."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thrindex import limits
from thrindex.data import inputs
from thrindex.diagnostics import Code, Diagnostic, error, shape_text
from thrindex.ir.design import Design, Shape
from thrindex.ir.dimension import TIME, quantity_text
from thrindex.ir.network import Network
from thrindex.ir.target import Target
from thrindex.runtime.batch import Batch, Progress
from thrindex.runtime.engines import Engines
from thrindex.runtime.input_trace import InputTrace, first_input
from thrindex.runtime.probes import watch
from thrindex.runtime.result import Result
from thrindex.runtime.traces import Trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from thrindex.runtime.stream import Stream

FilePath = str | os.PathLike[str]


class Model:
    """A compiled model. It never changes, so threads and streams may share it."""

    def __init__(
        self,
        design: Design,
        network: Network,
        warnings: tuple[Diagnostic, ...] = (),
        files: tuple[Path, ...] = (),
        targets: Mapping[str, Target] | None = None,
    ) -> None:
        self.design, self.network, self.warnings = design, network, warnings
        self.files = files
        """The sources and arrays that it was compiled from."""
        self.targets = dict(targets or {})
        """Those that its source declares or imports."""
        self.name = network.name
        self.dt_ms = float(network.dt * 1000)
        self.T = network.steps
        self.target, self.advisories = network.target.name, network.advisories
        self.latency = network.latency
        """The steps by which the target's minimum delay makes the output late."""
        self.input_shape: Shape | None = network.input.shape if network.input else None
        self.output_shape: Shape = network.layers[network.output].shape

    def run(
        self,
        x: Any = None,
        *,
        threads: int = 0,
        seed: int = 0,
        record: str | Iterable[str] | None = None,
        first_sample: int = 0,
        samples: int | None = None,
        backend: str = "native",
        progress: Progress | None = None,
        profile: bool = False,
    ) -> Result:
        """Run T steps on `x`, which is `[T, features...]` or `[batch, T, features...]`.

        A self-driven model takes no `x`; `samples` then asks for a batch. `threads=0` uses every core.
        `record` names the input, layers (`"hidden"`) and states (`"hidden.v"`, `"hidden[0:10].v"`) to keep.
        Noise depends on `seed` and on each sample's number, counted from `first_sample`.
        With `profile`, the result's `profile` tells where the time went.
        """
        network = self.network
        given, batched = None, samples is not None
        if declared := inputs.declared_input(network, x is not None):
            if batched:
                raise error(
                    Code.RUN_OPTION, "`samples` is for a self-driven model", fix="give `x` a batch axis"
                )
            given, batched = inputs.batch_of(x, network, declared, scan=backend != "native")
            count, steps = given.shape[:2]
            network = network if steps == network.steps else network._replace(steps=steps)
        else:
            count = inputs.whole_option(samples, "samples", 1) if batched else 1
            limits.require_memory(8 * count, f"{count:,} samples")
        names: list[str] = []
        if record is not None:
            names += map(
                str, [record] if isinstance(record, str) or not isinstance(record, Iterable) else record
            )
        watched = {name: watch(network, name) for name in names if not declared or name != declared.name}
        traces = [
            Trace(network, each, count, network.steps) for each in (self._engines.output, *watched.values())
        ]
        options = inputs.seed_option(seed), inputs.whole_option(first_sample, "first_sample")
        threads = inputs.threads_option(threads or 0)

        if profile and backend != "native":
            raise error(Code.RUN_OPTION, "only native code can be profiled", fix="leave the back end out")

        batch = Batch(self._engines, given, traces, *options)
        if fault := batch.run(backend, threads, bool(profile), progress):
            if declared:  # Native code stops at an input that is not finite. This names it.
                inputs.batch_of(x, self.network, declared)
            raise self._engines.diverged(fault, batched)
        recorded, first = dict(zip(watched, traces[1:], strict=True)), None
        if declared and given is not None:
            if declared.name in names:
                recorded = {declared.name: InputTrace(given, declared.shape), **recorded}
            else:
                first = first_input(given, declared.shape)
        return Result(network, traces[0], recorded, batch.operations, batched, first, batch.timings)

    def plot(
        self,
        kind: str = "graph",
        x: Any = None,
        *,
        show: str | Iterable[str] | None = None,
        sample: int = 0,
        window_ms: tuple[float | None, float | None] | None = None,
        beside: "Model | None" = None,
        seed: int = 0,
    ) -> "Figure":
        """Draw the `graph` or the `delays`; or run one sample of `x` for a `raster`, `traces` or `rates`.

        `show` names what to draw, as `record` does. `beside` is another build, drawn to the same scale.
        """
        from thrindex.plot.kinds import STRUCTURE, checked_kind, plot_structure
        from thrindex.runtime.plotting import one_sample, to_record

        if beside is not None and not isinstance(beside, Model):
            raise error(Code.RUN_OPTION, f"`beside` must be a model, not {type(beside).__name__}")
        models = [self] if beside is None else [self, beside]
        if checked_kind(kind) in STRUCTURE:
            return plot_structure(kind, [model.network for model in models])
        shown, records = to_record([model.network for model in models], kind, show)
        results = [
            model.run(one_sample(x, model.network, sample), record=record, seed=seed, first_sample=sample)
            for model, record in zip(models, records, strict=True)
        ]
        return results[0].plot(kind, show=shown, window_ms=window_ms, beside=results[1] if beside else None)

    def stream(self, *, seed: int = 0, sample: int = 0, backend: str = "native") -> "Stream":
        """Start a run of any length, fed a frame or a few at a time. `sample` numbers it for noise."""
        from thrindex.runtime.stream import Stream

        return Stream(
            self._engines,
            lambda: self._digest,
            inputs.seed_option(seed),
            inputs.whole_option(sample, "sample"),
            backend,
        )

    def save(self, path: FilePath) -> None:
        """Write a sealed `.thx`, atomically. The same source always gives the same bytes."""
        from thrindex.artifact.archive import write_artifact

        write_artifact(Path(path), self.design, self.network)

    @cached_property
    def _engines(self) -> Engines:
        return Engines(self.network)

    @cached_property
    def _digest(self) -> str:
        from thrindex.artifact.archive import network_digest

        return network_digest(self.network)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.design, self.network, self.warnings, self.files, self.targets)

    def _repr_html_(self) -> str:
        from thrindex.plot.notebook import network_html

        return network_html(self.network)

    def __repr__(self) -> str:
        given = "self-driven" if self.input_shape is None else shape_text(self.input_shape)
        dt = quantity_text(self.network.dt, TIME)
        return f"<Model {self.name}: {given} -> {shape_text(self.output_shape)}, dt = {dt}, T = {self.T}>"
