"""Lists of events, and products with a matrix: for each event, or in full."""

from thrindex.codegen.emit.frames import each_bit
from thrindex.codegen.emit.vectors import compressed
from thrindex.codegen.gradients.arguments import Site, multiply_add
from thrindex.codegen.gradients.kernels import ROWS_TOGETHER
from thrindex.numerics.arrays import NUMPY_TYPES
from thrindex.numerics.term import Term, least

_WORD = 64


def list_events(site: Site) -> None:
    code, (frames, size, (starts, indices, amounts)) = site.code, site.given
    listed, lanes = code.variable(starts.start.load(site.first)), site.lanes
    vector, can_compress = code.lanes(lanes), lanes * NUMPY_TYPES[site.real].itemsize == 64
    with code.each(site.first, site.stop) as row:
        with code.each(0, size, _WORD) as column:
            values, left = frames[row] + column, least(size - column, _WORD)
            bits = code.lanes(_WORD).to_bits(values.nonzero(0, _WORD)) & code.index(-1).lshr(_WORD - left)
            if can_compress:
                with code.when(bits.ne(0)):
                    for place in range(0, _WORD, lanes):
                        part = bits.lshr(place) & ((1 << lanes) - 1)
                        chosen, numbers = (
                            vector.from_bits(part),
                            vector.numbers() + (column + place).to("i32"),
                        )
                        indices.start.store(compressed(numbers, chosen), listed.get())
                        amounts.start.store(compressed(values.load(place, lanes), chosen), listed.get())
                        listed.set(listed.get() + code.scalar.intrinsic("ctpop", part))
            else:
                with each_bit(code, bits) as bit:
                    indices.start.store((column + bit).to("i32"), listed.get())
                    amounts.start.store(values.load(bit), listed.get())
                    listed.set(listed.get() + 1)
        starts.start.store(listed.get(), row + 1)


def flip_events(site: Site) -> None:
    """A counting sort. The cursor of column `c` is kept at `c + 1`, where it ends as the next one's start."""
    code, (events, size, flipped) = site.code, site.given
    cursors = flipped.starts.start + 1
    with code.each(0, size) as column:
        cursors.store(code.index(0), column)
    with code.each(events.starts.start.load(site.first), events.starts.start.load(site.stop)) as event:
        cursors.accumulate(code.index(1), events.indices.start.load(event))
    total = code.variable(0)
    with code.each(0, size) as column:
        count = cursors.load(column)
        cursors.store(total.get(), column)
        total.set(total.get() + count)
    with code.each(site.first, site.stop) as row, site.each_event(events, row) as (column, amount):
        place = cursors.load(column)
        flipped.indices.start.store(row.to("i32"), place)
        flipped.amounts.start.store(amount, place)
        cursors.store(place + 1, column)


def sum_rows(site: Site, vectors: int) -> None:
    code, lanes, (events, table, sums, width) = site.code, site.lanes, site.given
    places = range(0, vectors * lanes, lanes)
    with code.each(0, width, vectors * lanes) as tile, code.each(site.first, site.stop) as row:
        own = sums[row] + tile
        totals = [code.variable(own.load(place, lanes)) for place in places]
        with site.each_event(events, row) as (index, amount):
            added = table[index] + tile
            for place, total in zip(places, totals, strict=True):
                total.set(multiply_add(added.load(place, lanes), amount, total.get()))
        for place, total in zip(places, totals, strict=True):
            own.store(total.get(), place)


def multiply(site: Site, vectors: int, is_transposed: bool) -> None:
    code, lanes, (left, depth, table, sums, width) = site.code, site.lanes, site.given
    places = range(0, vectors * lanes, lanes)

    def block(tile: Term, first: Term, rows: int) -> None:
        own = [sums[first + row] + tile for row in range(rows)]
        totals = [[code.variable(each.load(place, lanes)) for place in places] for each in own]
        with code.each(0, depth) as k:
            added = [(table[k] + tile).load(place, lanes) for place in places]
            for row in range(rows):
                amount = left[k].load(first + row) if is_transposed else left[first + row].load(k)
                for vector, total in zip(added, totals[row], strict=True):
                    total.set(multiply_add(vector, amount, total.get()))
        for each, row_totals in zip(own, totals, strict=True):
            for place, total in zip(places, row_totals, strict=True):
                each.store(total.get(), place)

    whole = site.stop - (site.count & (ROWS_TOGETHER - 1))
    with code.each(0, width, vectors * lanes) as tile:
        with code.each(site.first, whole, ROWS_TOGETHER) as first:
            block(tile, first, ROWS_TOGETHER)
        with code.each(whole, site.stop) as first:
            block(tile, first, 1)
