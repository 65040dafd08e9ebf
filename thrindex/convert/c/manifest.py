"""What a caller needs to know of an exported model. The header and the example are made from it."""

import math
from collections.abc import Sequence
from typing import Any

from thrindex.artifact.archive import network_digest
from thrindex.codegen.standalone.build import Built
from thrindex.codegen.standalone.interface import STATE_ALIGNMENT, Interface, Status
from thrindex.codegen.standalone.platform import Platform
from thrindex.ir.network import Network
from thrindex.version import __version__

Manifest = dict[str, Any]
WRITER = "thrc export"


def describe(
    network: Network, interface: Interface, sources: Sequence[str], platform: Platform, built: Built
) -> Manifest:
    """`sources` has the model's own name for each array of the interface."""
    return {
        "written_by": f"{WRITER} {__version__}",
        "name": interface.prefix,
        "model": network.name,
        "digest": network_digest(network),
        "target": network.target.name,
        "triple": platform.processor.triple,
        "cpu": platform.cpu,
        "dt_ms": float(network.dt * 1000),
        "steps": network.steps,
        "latency_steps": network.latency,
        "decoder": network.decoder,
        "bytes": built.sizes._asdict(),
        "state_alignment": STATE_ALIGNMENT,
        "helpers": list(built.helpers),
        "arrays": [
            {
                "name": array.name,
                "source": source,
                "type": array.element,
                "shape": list(array.shape),
                "size": math.prod(array.shape),
            }
            for array, source in zip(interface.arrays, sources, strict=True)
        ],
        "functions": {
            interface.symbol(name): [
                {"name": each.name, "type": each.element, "pointer": each.is_pointer, "const": each.is_const}
                for each in parameters
            ]
            for name, parameters in interface.functions.items()
        },
        "statuses": {status.name: status.value for status in Status},
    }
