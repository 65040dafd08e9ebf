"""AEDAT 4, from iniVation's cameras."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thrindex.data import apart
from thrindex.data.arrays import damage_reported
from thrindex.data.options import UNITS
from thrindex.data.records import Chunk, Events, Record, Request
from thrindex.diagnostics import Code, counted, error
from thrindex.optional import optional


def read(request: Request) -> Iterator[Record]:
    optional("aedat", "camera", f"reading `{request.name}`")
    parts = apart.streamed(request.name, _parts, request.path.resolve(), request.name)
    sensor = next(parts)
    chunks = (Chunk({"time": e["t"], "polarity": e["on"], "y": e["y"], "x": e["x"]}) for e in parts)
    yield Record(Events(chunks, UNITS["us"], sensor, has_own_clock=True))


def _parts(path: Path, name: str) -> Iterator[Any]:
    """The sensor's height and width, and then each packet of events."""
    with damage_reported(name):
        decoder = optional("aedat", "camera", f"reading `{name}`").Decoder(path)
        streams = [stream for stream in decoder.id_to_stream().values() if stream["type"] == "events"]
        if len(streams) != 1:
            message = f"`{name}` holds {counted(len(streams), 'stream')} of events"
            raise error(Code.UNREADABLE, message, fix="record or export one camera's events to a file")
        yield streams[0]["height"], streams[0]["width"]
        yield from (packet["events"] for packet in decoder if "events" in packet)
