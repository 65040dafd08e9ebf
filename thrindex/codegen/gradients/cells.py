"""The kernel that takes a layer's steps, forward or backward. It traces the same `step` that a run does."""

from thrindex.codegen.emit.function import POINTER, Pointer
from thrindex.codegen.gradients.arguments import Site
from thrindex.ir.graph import Node
from thrindex.ir.step import NOISE, Rule, dtype_of, step, time_at
from thrindex.numerics import noise
from thrindex.numerics.term import Term


def step_cells(site: Site, rule: Rule, is_backward: bool) -> None:
    code, real, (operands, size, samples, identity, dt) = site.code, site.real, site.given
    vector = code.lanes(site.lanes)
    kinds = {node.attr[0]: node.type for node in rule.graph if node.op == "state"}
    kinds |= {state: rule.graph[following].type for state, following, _ in rule.updates}

    with code.each(0, site.count) as done, code.each(0, samples) as sample:
        now = site.stop - 1 - done if is_backward else site.first + done
        rows = {}
        for number, kind in kinds.items():
            fields = operands[number]
            address = code.builder.load(fields.raw, typ=POINTER)
            start = Pointer(code, address, dtype_of(kind, real))
            rows[number] = start + (now * fields.load(1) + sample * fields.load(2))
        seed, layer, number_of_sample = (identity.start.load(place) for place in (0, 1, sample + 2))
        sites = {node.attr[0] for node in rule.graph if node.op in NOISE}
        keys = {each: noise.site_key(seed, number_of_sample, layer, each, now) for each in sorted(sites)}
        time = time_at(now, (dt.start.load(0), dt.start.load(1)), real)

        with code.each(0, size, site.lanes) as column:

            def leaf(node: Node) -> Term:
                return (
                    vector.broadcast(time)
                    if node.op == "time"
                    else rows[node.attr[0]].load(column, site.lanes)
                )

            def words(call_site: int) -> noise.Words:
                low, high = map(vector.broadcast, keys[call_site])
                neurons = vector.numbers() + column.to("i32")
                return noise.threefry((low, high), (neurons, vector.broadcast(now.to("i32"))))

            for number, value in step(rule, vector, now, leaf, words).states.items():
                rows[number].store(value, column)
