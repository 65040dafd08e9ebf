"""Our own side."""

import os
import tempfile
from pathlib import Path

import numpy as np
from worker import Measured, clock

import thrindex


def run(model, x, read, record, threads):
    def once():
        result = model.run(x, threads=threads, record=record)
        answer = result.events() if read == "events" else getattr(result, read)
        return [answer, *result.recorded.values()] if record else answer

    return once


def stream(model, frames):
    live, frames = model.stream(), list(frames)

    def once():
        live.reset()
        return [live.step(frame) for frame in frames]

    return once


def build(source):
    return lambda: thrindex.compile(source).save(Path(source).with_suffix(".thx"))


def first_run(source):
    """One step with an empty cache, which is nearly all making code. It is true only once in a process."""
    import thrindex.codegen.native

    model = thrindex.compile(source)

    def once():
        with tempfile.TemporaryDirectory() as os.environ["THRINDEX_CACHE"]:
            started = clock()
            model.run(np.zeros((model.T, *model.input_shape), np.uint8))
            return Measured(None, clock() - started)

    return once
