"""`thrc run`."""

import json
import time
from argparse import Namespace
from dataclasses import asdict
from itertools import chain
from typing import Any

from thrindex.cli.opening import open_model
from thrindex.cli.outcome import Outcome
from thrindex.cli.reading import events_as_json, open_data, show_notes
from thrindex.cli.terminal import progress_bar, show
from thrindex.cli.transcript import transcript
from thrindex.data.dataset import Dataset
from thrindex.data.options import Options
from thrindex.evaluation import results
from thrindex.model import Model
from thrindex.storage.files import refuse_overwriting


def execute(arguments: Namespace) -> None:
    model, is_given = open_model(arguments), arguments.data is not None
    data = open_data(arguments, model.network) if is_given else _demo(model, arguments.seed)
    for path in filter(None, (arguments.output, arguments.events)):
        refuse_overwriting(path, chain(data.source.files if data else (), model.files))
    if data and not is_given and arguments.json:
        show([[f"no --input was given, so this is a {data.name}"]], stderr=True)
    options = {name: getattr(arguments, name) for name in ("threads", "seed", "backend", "profile")}
    options["record"] = [name for names in arguments.record for name in names.split(",")]
    outcome = Outcome(
        is_kept=bool(arguments.output or arguments.events or arguments.record), is_profiled=arguments.profile
    )
    started = time.perf_counter()
    with progress_bar(model.name) as progress:
        if data is None:
            outcome.add(None, model.run(progress=progress, **options))
        else:
            for batch, result in results(model, data, progress, **options):
                outcome.add(batch, result)
    seconds = time.perf_counter() - started
    if data:
        show_notes(data)
    if arguments.output:
        outcome.save_arrays(arguments.output)
    if arguments.events:
        outcome.save_events(arguments.events)
    if arguments.json:
        print(json.dumps(_as_json(model, data, outcome, with_recorded=not arguments.output)))
    else:
        show(transcript(model.network, data, outcome, seconds))


def _demo(model: Model, seed: int) -> Dataset | None:
    from thrindex.data.demo import SPIKE_CHANCE, demo_input

    if (declared := model.network.input) is None:
        return None
    data = Dataset(demo_input(model.network, seed), model.network, Options())
    kind = f"a spike in {SPIKE_CHANCE:.0%} of bins" if declared.spiking else "uniform from 0 to 1"
    data.name = f"random demo input (seed {seed}; {kind})"
    return data


def _as_json(model: Model, data: Dataset | None, outcome: Outcome, with_recorded: bool) -> dict[str, Any]:
    def or_null(numbers: list[int]) -> list[int | None]:
        return [None if number < 0 else number for number in numbers]

    columns = {
        "prediction": or_null(outcome["prediction"].tolist()),
        "spike_counts": outcome["spike_counts"].tolist(),
        "first_spike": map(or_null, outcome["first_spike"].tolist()),
        "synaptic_ops": outcome["synaptic_ops"].tolist(),
    }
    if not model.network.layers[model.network.output].spiking:
        columns["scores"] = outcome["scores"].tolist()
    if data and data.source.folder:
        columns["name"] = [origin.name for origin in outcome.origins]
    if len(set(outcome.steps)) > 1:
        columns["T"] = outcome.steps
    samples = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    for name in outcome.results[0].recorded if with_recorded else ():
        arrays = (each.recorded[name] if each.batched else [each.recorded[name]] for each in outcome.results)
        for sample, values in zip(samples, chain.from_iterable(arrays), strict=True):
            sample.setdefault("recorded", {})[name] = values.tolist()
    events = events_as_json(data) if data else {}
    profile = {"profile": asdict(outcome.profile)} if outcome.profile else {}
    return {"dt_ms": model.dt_ms, "T": max(outcome.steps), "samples": samples} | events | profile
