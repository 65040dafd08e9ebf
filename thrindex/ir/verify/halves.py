"""Check that the two halves of an artifact are of one model. A build for a target reads both."""

from thrindex.ir.design import Design
from thrindex.ir.network import Network
from thrindex.ir.target import SIM
from thrindex.ir.verify.parts import need

_CAUSE = "the model as authored is not the one that was resolved"


def verify_halves(design: Design, network: Network) -> None:
    """In their structure. To compare their values would be to build the model again."""
    was = network.retimed_from or network
    need((design.dt, design.steps, design.precision) == (was.dt, was.steps, network.precision), _CAUSE)
    own, resolved = (
        [(each.name, each.shape, each.spiking) for each in filter(None, (model.input, *model.layers))]
        for model in (design, network)
    )
    need(design.output == network.output and own == resolved[: len(own)], _CAUSE)  # Relays come last.
    if network.target != SIM or network.retimed_from:
        return
    given = network.input and network.input._replace(
        is_assumed=bool(design.input and design.input.is_assumed)
    )
    need(own == resolved and design.input == given, _CAUSE)
    need([each[:3] for each in design.connections] == [each[:3] for each in network.connections], _CAUSE)
    for declared, layer in zip(design.layers, network.layers, strict=True):
        neuron = design.neurons[declared.neuron]
        constants = [each.name for each in neuron.parameters] + [each.name for each in neuron.constants]
        is_timed = neuron.refractory_period is not None
        need([each.name for each in layer.constants] == constants + ["refractory"] * is_timed, _CAUSE)
        need(layer.ports == tuple(port.name for port in neuron.ports) and not layer.late, _CAUSE)
