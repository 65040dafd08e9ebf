"""A design as a source file."""

import math
from collections.abc import Iterator

from thrindex.convert.imported import Imported
from thrindex.convert.source.expressions import Expressions, Root, Term, containing
from thrindex.convert.source.neurons import (
    declared_names,
    draw_sites,
    library_of,
    neuron_lines,
    requirement_line,
)
from thrindex.convert.source.phrases import call, number
from thrindex.convert.source.sites import Sites
from thrindex.convert.source_text import (
    INDENT,
    Names,
    conv_text,
    enclosed,
    file_stem,
    is_name,
    paragraphs,
    per_axis,
    wrapped,
)
from thrindex.diagnostics import shape_text
from thrindex.ir import design as authored
from thrindex.ir.audio import SETTINGS
from thrindex.ir.design import INPUT, Connection, Conv, Design, End, Input, Layer, Named, Neuron
from thrindex.ir.dimension import ONE, TIME
from thrindex.ir.graph import DRAWS, Builder, constant_value, reachable
from thrindex.numerics.arrays import Array

_AFTER = [
    "## Gives `value`. The draw only takes up a site, so that a pattern makes the same synapses as before.",
    "fn after(value, draw) = value",
]


def source_of(design: Design, stem: str, target: list[str]) -> Imported:
    """`target` is a declaration to include. A malformed design may raise a built-in exception."""
    if not all(map(is_name, _names(design))):
        raise ValueError("it holds a name that is not one")
    libraries = [None if _is_sum(each, design) else library_of(each) for each in design.neurons]
    plain = _File(design, stem, libraries, hoist=False)
    best = plain
    if plain.sites.stated:
        best = min(plain, _File(design, stem, libraries, hoist=True), key=lambda file: file.sites.stated)
    return Imported("\n".join([*paragraphs(*best.declarations, target, best.model), ""]), best.arrays)


def _names(design: Design) -> Iterator[str]:
    yield design.name
    yield from (each.name for each in (design.input, *design.layers, *design.neurons) if each)
    yield from (argument.name for layer in design.layers for argument in layer.arguments)
    yield from (name for neuron in design.neurons for name in declared_names(neuron))


def _is_sum(neuron: Neuron, design: Design) -> bool:
    """The built-in `sum`, and not a user's neuron of that name."""
    spiking = {layer.spiking for layer in design.layers if design.neurons[layer.neuron] is neuron}
    is_bare = len(neuron.graph) == len(neuron.ports) == 1 and neuron.blocks == (authored.Emit(0),)
    return neuron.name == "sum" and is_bare and spiking == {not neuron.ports[0].held}


class _File:
    """Text is made in the order in which the checker reads it, since that numbers the sites."""

    def __init__(self, design: Design, stem: str, libraries: list[str | None], hoist: bool) -> None:
        self.design, self.stem = design, stem
        self.sites, self.files = Sites(), Names()
        self.arrays: dict[str, Array] = {}
        options = (o for n in design.neurons for each in (*n.parameters, *n.states) for o in each.choices)
        self.expressions = Expressions(design.graph, Names(options), {}, load=self._load)
        self.needs_after = False

        imports: dict[str, list[str]] = {}
        own = []
        for neuron, library in zip(design.neurons, libraries, strict=True):
            if library:
                imports.setdefault(library, []).append(neuron.name)
            elif not _is_sum(neuron, design):
                own.append(neuron)
        own.sort(key=lambda neuron: min(draw_sites(neuron), default=math.inf))
        declarations = [neuron_lines(neuron, self.sites, hoist) for neuron in own]
        self.model = [f"model {design.name} {{", *self._model(hoist), "}"]
        uses = [f"use {library}: {', '.join(names)}" for library, names in imports.items()]
        self.declarations = [uses, _AFTER * self.needs_after, *declarations]

    def _model(self, hoist: bool) -> list[str]:
        design, graph = self.design, self.design.graph
        settings = [f"dt = {number(design.dt, TIME).text}", f"T  = {design.steps}"]
        settings += [f"precision = {design.precision}"] * (design.precision != "f32")
        settings += [f"seed = {design.seed}"] * (design.seed != 0)

        # The model's `let`s are read before any connection, so none can hold a draw that follows a pattern.
        patterns = [c.pattern for c in design.connections]
        random = [p.site for p in patterns if isinstance(p, authored.Random | authored.FixedIndegree)]
        draws = [n for n, node in enumerate(graph) if node.op in DRAWS]
        late = containing(graph, (n for n in draws if graph[n].attr[0] > min(random, default=math.inf)))
        # A `param` is gone, and with it the point of a requirement on nothing else.
        builder = Builder(graph)
        requirements = [each for each in design.requirements if builder.uses(each.condition)]
        roots = [*self._roots(), *(Root(Term(each.condition), "bound", "bound") for each in requirements)]
        hoisted = [n for n in draws if hoist and n not in late]
        used = set(reachable(graph, [root.term.node for root in roots]))
        roots += [Root(Term(n), "unused", "unused") for n in hoisted if n not in used]
        items = [*map(self.sites.settled, self.expressions.define(roots, hoisted=hoisted, unnamed=late))]
        items += [requirement_line(self._text(each.condition), each.reason) for each in requirements]
        training = [f"{key} = {str(value).lower()}" for key, value in design.recipe.changed.items()]

        return paragraphs(
            [INDENT + each for each in settings],
            [line for item in items for line in wrapped(item, 1)],
            [*self._input(), *(line for n in range(len(design.layers)) for line in self._layer(n))],
            [line for connection in design.connections for line in self._connection(connection)],
            [f"{INDENT}decode {design.decoder}"] * (design.decoder not in ("rate", "mean")),
            enclosed("train", training, 1) if training else [],
        )

    def _roots(self) -> Iterator[Root]:
        for layer in self.design.layers:
            for each in layer.arguments:
                yield Root(self._argument(layer, each), each.name, file_stem(layer.name, each.name))
        for connection in self.design.connections:
            nodes = {key: each.value for key, each in _values(connection).items()}
            if isinstance(connection.pattern, authored.Pairs):
                nodes |= connection.pattern._asdict()
            elif isinstance(connection.pattern, authored.Random):
                nodes["probability"] = connection.pattern.probability
            ends = [self._population(end).name for end in (connection.source, connection.target)]
            yield from (Root(Term(node), key, file_stem(*ends, key)) for key, node in nodes.items())

    def _load(self, tensor: int, place: str) -> str:
        name = f"{self.files.fresh(f'{file_stem(self.stem)}_{place}')}.npy"
        self.arrays[name] = self.design.tensors[tensor]
        return f'load("{name}")'

    def _text(self, node: int, choices: tuple[str, ...] = ()) -> str:
        return self.sites.settled(self.expressions.phrase(Term(node, choices)).text)

    def _population(self, end: End) -> Input | Layer:
        population = self.design.input if end.layer == INPUT else self.design.layers[end.layer]
        if population is None:
            raise ValueError("a connection comes from an input that the model lacks")
        return population

    def _argument(self, layer: Layer, argument: Named) -> Term:
        neuron = self.design.neurons[layer.neuron]
        choices = {each.name: each.choices for each in (*neuron.parameters, *neuron.states)}
        return Term(argument.value, choices[argument.name])

    def _input(self) -> list[str]:
        if (declared := self.design.input) is None:
            return []
        head = f"input  {declared.name}: {declared.kind}{shape_text(declared.shape)}"
        settings = [] if declared.bin is None else [f"bin = {number(declared.bin, TIME).text}"]
        settings += [] if declared.max_count is None else [f"max = {declared.max_count}"]
        if declared.audio:
            changed = [
                f"{key} = {number(value, SETTINGS[key][0]).text}"
                for key, value in declared.audio._asdict().items()
                if value != SETTINGS[key][2]
            ]
            settings.append(f"audio = {call('cochlea', *changed)}")
        return enclosed(head, settings, 1) if settings else [INDENT + head]

    def _layer(self, index: int) -> list[str]:
        layer = self.design.layers[index]
        role = "output" if index == self.design.output else "layer "
        head = f"{role} {layer.name}: {self.design.neurons[layer.neuron].name}{shape_text(layer.shape)}"
        arguments = [f"{each.name} = {self._text(*self._argument(layer, each))}" for each in layer.arguments]
        return enclosed(head, arguments, 1, "()") if arguments else [INDENT + head]

    def _connection(self, connection: Connection) -> list[str]:
        graph, values = self.design.graph, _values(connection)
        ports = self.design.neurons[self.design.layers[connection.target.layer].neuron].ports
        port = f".{ports[connection.port].name}" if len(ports) > 1 else ""
        head = f"connect {self._end(connection.source)} -> {self._end(connection.target)}{port}"

        weights = graph[connection.weights.value]
        is_unit = constant_value(weights) == 1 and weights.dimension == ONE
        is_pool = is_unit and _is_pool(connection)
        if is_pool or (is_unit and isinstance(connection.pattern, authored.OneToOne)):
            del values["weights"]
        last_sites = {
            key: max(
                (graph[n].attr[0] for n in reachable(graph, [each.value]) if graph[n].op in DRAWS), default=-1
            )
            for key, each in values.items()
        }
        in_order = iter(sorted((key for key in values if last_sites[key] >= 0), key=last_sites.__getitem__))
        keys = [next(in_order) if last_sites[key] >= 0 else key for key in values]
        settings = [f"{key} = {self._text(values[key].value)}" for key in keys]
        if pattern := self._pattern(connection.pattern, is_pool):
            settings.insert(0, f"pattern = {pattern}")
        return enclosed(head, settings, 1)

    def _end(self, end: End) -> str:
        name, shape = self._population(end).name, self._population(end).shape
        row = math.prod(shape[1:])
        if len(end.shape) < len(shape):
            return f"{name}[{end.start // row}]"
        return name if end.size == math.prod(shape) else f"{name}[{end.start // row}:{end.stop // row}]"

    def _pattern(self, pattern: authored.Pattern, is_pool: bool) -> str | None:
        match pattern:
            case authored.All():
                return None
            case authored.OneToOne():
                return "one_to_one"
            case authored.Random(probability, site):
                return call("random", self._at_site(self._text(probability), site))
            case authored.FixedIndegree(indegree, site):
                return call("fixed_indegree", self._at_site(str(indegree), site))
            case authored.Pairs(pre, post):
                return call("pairs", f"pre = {self._text(pre)}", f"post = {self._text(post)}")
            case Conv(kernel, stride) if is_pool:
                return call("pool", per_axis(kernel), *[f"stride = {per_axis(stride)}"] * (stride != kernel))
            case Conv():
                return conv_text(pattern)

    def _at_site(self, argument: str, site: int) -> str:
        text = self.sites.pattern(argument, site)
        self.needs_after |= text != argument
        return text


def _values(connection: Connection) -> dict[str, Named]:
    values = {"weights": connection.weights, "bias": connection.bias, "delay": connection.delay}
    return {key: value for key, value in values.items() if value}


def _is_pool(connection: Connection) -> bool:
    conv, channels = connection.pattern, {connection.source.shape[0], connection.target.shape[0]}
    return (
        isinstance(conv, Conv)
        and channels == {conv.groups}
        and not any(conv.padding)
        and set(conv.dilation) == {1}
    )
