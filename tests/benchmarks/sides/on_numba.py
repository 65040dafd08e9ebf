"""Two hand-written simulators of a chain of layers (see `chains.layers_of`): by events, and by BLAS."""

import cells
import numba
import numpy as np

jit = numba.njit(cache=True, error_model="numpy", _nrt=False)  # Without reference counts, slices are free.
KINDS = list(cells.INITIAL)
ROWS_AT_ONCE = 2048
"""Samples go through in groups of about this many steps, so that what layers send stays in cache."""


@jit
def advance(kind, reals, ints, x, out):
    """One step of one sample's layer. `ints` holds a chip's two states and then its parameters."""
    a, b, c, d, e = reals[0], reals[1], reals[2], reals[3], reals[4]
    if kind == 0:
        for j in range(len(out)):
            a[j], out[j] = cells.lif(a[j], x[j])
    elif kind == 1:
        for j in range(len(out)):
            a[j], b[j], out[j] = cells.lif_synaptic(a[j], b[j], x[j])
    elif kind == 2:
        for j in range(len(out)):
            a[j], out[j] = cells.integrator(a[j], x[j])
    elif kind == 3:
        for j in range(len(out)):
            a[j], out[j] = cells.leaky(a[j], x[j])
    elif kind == 4:
        for j in range(len(out)):
            a[j], b[j], out[j] = cells.alif(a[j], b[j], x[j])
    elif kind == 5:
        for j in range(len(out)):
            a[j], b[j], out[j] = cells.adlif(a[j], b[j], x[j])
    elif kind == 6:
        for j in range(len(out)):
            a[j], b[j], c[j], out[j] = cells.cuba(a[j], b[j], c[j], x[j])
    elif kind == 7:
        for j in range(len(out)):
            a[j], b[j], c[j], out[j] = cells.coba(a[j], b[j], c[j], x[j])
    elif kind == 8:
        for j in range(len(out)):
            a[j], b[j], out[j] = cells.izhikevich(a[j], b[j], x[j])
    elif kind == 9:
        for j in range(len(out)):
            a[j], b[j], c[j], out[j] = cells.adex(a[j], b[j], c[j], x[j])
    elif kind == 10:
        for j in range(len(out)):
            a[j], b[j], c[j], d[j], e[j], out[j] = cells.hodgkin_huxley(a[j], b[j], c[j], d[j], e[j], x[j])
    else:
        u, v, p, q, r, s, t = ints[0], ints[1], ints[2], ints[3], ints[4], ints[5], ints[6]
        if kind == 11:
            for j in range(len(out)):
                u[j], v[j], out[j] = cells.loihi(u[j], v[j], p[j], q[j], r[j], s[j], np.int32(x[j]))
        else:
            for j in range(len(out)):
                u[j], v[j], out[j] = cells.xylo(u[j], v[j], p[j], q[j], r[j], s[j], t[j], np.int32(x[j]))


@jit
def copy(source, target):
    for j in range(len(source)):
        target[j] = source[j]


@jit
def restart(initial, reals, ints):
    for state in range(len(initial)):
        reals[state] = initial[state]
    ints[:2] = 0


@jit
def find_active(frame, active):
    """Silent stretches are passed over as vectors, and the rest compacted without branches."""
    count = 0
    for start in range(0, len(frame), 64):
        stretch, heard = frame[start : start + 64], False
        for j in range(len(stretch)):
            heard |= stretch[j] != 0
        if heard:
            for j in range(len(stretch)):
                active[np.uint32(count)] = start + j
                count += stretch[j] != 0
    return count


@jit
def deliver(link, frame, active, ahead):
    """Add what `frame` sends to the currents of this step and those after it."""
    rows, shift, starts, offsets, weights = link
    count, real = find_active(frame, active), ahead.dtype.type
    if len(starts):
        for i in active[:count]:
            size = real(frame[i])
            for synapse in range(starts[i], starts[i + 1]):
                ahead[offsets[synapse]] += size * weights[synapse]
        return
    sums = ahead[shift:]
    for n in range(0, count - 3, 4):
        i, j, k, m = active[n], active[n + 1], active[n + 2], active[n + 3]
        a, b, c, d = real(frame[i]), real(frame[j]), real(frame[k]), real(frame[m])
        for t in range(rows.shape[1]):
            sums[t] += (a * rows[i, t] + b * rows[j, t]) + (c * rows[k, t] + d * rows[m, t])
    for i in active[count - count % 4 : count]:
        a = real(frame[i])
        for t in range(rows.shape[1]):
            sums[t] += a * rows[i, t]


@jit
def layer_by_events(kind, initial, reals, ints, bias, feed, back, longest, pending, active, x, out, trace):
    """`pending` is a window on the currents to come, which slides along until it has to be moved back."""
    size = len(bias)
    for sample in range(len(x)):
        restart(initial, reals, ints)
        for start in range(0, len(pending), size):
            copy(bias, pending[start:])
        at = 0
        for step in range(x.shape[1]):
            ahead = pending[at * size :]
            deliver(feed, x[sample, step], active, ahead)
            advance(kind, reals, ints, ahead, out[sample, step])
            if back is not None:
                deliver(back, out[sample, step], active, ahead)
            if len(trace):
                copy(reals[0], trace[sample, step])
            at += 1
            if at > longest:
                copy(pending[at * size :], pending)
                for start in range(longest * size, len(pending), size):
                    copy(bias, pending[start:])
                at = 0


@jit
def neurons_over(first, last, kind, initial, reals, ints, bias, currents, out, trace):
    """Steps `first` to `last` of each sample, whose currents are known."""
    for sample in range(len(out)):
        own = sample % len(reals)
        if first == 0:
            restart(initial, reals[own], ints[own])
        for step in range(first, last):
            x = currents[sample, step]
            for j in range(len(bias)):
                x[j] += bias[j]
            advance(kind, reals[own], ints[own], x, out[sample, step])
            if len(trace):
                copy(reals[own, 0], trace[sample, step])


def _states(layer, samples):
    """The arguments that say which neuron it is, and room for the states of some samples."""
    real, size = layer["bias"].dtype, len(layer["bias"])
    ints = np.zeros((samples, 7, size), np.int32)
    for row, values in enumerate(layer["integers"], 2):
        ints[:, row] = values
    initial = np.array(cells.INITIAL[layer["cell"]], real)
    return KINDS.index(layer["cell"]), initial, np.zeros((samples, 5, size), real), ints


def _for_events(link, size):
    weights, delays, none = link["weights"], link["delays"], np.zeros(0, np.uint32)
    if "starts" not in link and delays.ndim == 0:
        return weights, int(delays) * size, none, none, weights[0, :0]
    starts = link.get("starts", np.arange(0, weights.size + 1, size))
    offsets = (delays * size + link.get("targets", np.arange(size))).astype(np.uint32).ravel()
    return np.zeros((0, 0), weights.dtype), 0, starts.astype(np.uint32), offsets, weights.ravel()


def _by_events(layer, _group, _steps):
    kind, initial, reals, ints = _states(layer, 1)
    bias, links = layer["bias"], (layer["feed"], layer["back"])
    feed, back = (link and _for_events(link, len(bias)) for link in links)
    longest = max(int(link["delays"].max()) for link in links if link)
    pending = np.zeros((2 * longest + 1) * len(bias), bias.dtype)
    active = np.zeros(max(layer["sources"], len(bias)) + 1, np.uint32)
    settings = kind, initial, reals[0], ints[0], bias, feed, back, longest, pending, active
    return lambda x, out, trace: layer_by_events(*settings, x, out, trace)


def _by_blas(layer, group, steps):
    """A product for each delay, over all steps at once; in a cycle, one over the samples at each step."""
    bias, feed, back = layer["bias"], layer["feed"], layer["back"]
    states = *_states(layer, group if back else 1), bias
    taps = [(int(delay), feed["weights"] * (feed["delays"] == delay)) for delay in np.unique(feed["delays"])]
    room = np.zeros((2, group, steps, len(bias)), bias.dtype)

    def run(x, out, trace):
        frames, (currents, more) = x.reshape(-1, x.shape[2]).astype(bias.dtype, copy=False), room[:, : len(x)]
        if taps[0][0]:
            currents[:] = 0
        for delay, weights in taps:
            np.matmul(frames, weights, out=(more if delay else currents).reshape(len(frames), -1))
            if delay:
                currents[:, delay:] += more[:, :-delay]
        if not back:
            return neurons_over(0, steps, *states, currents, out, trace)
        for step in range(steps):
            if step >= back["delays"]:
                currents[:, step] += out[:, step - back["delays"]] @ back["weights"]
            neurons_over(step, step + 1, *states, currents, out, trace)

    return run


def _chain(stepper, between, layers, x, record, group):
    """`record` is `None`, or `"spikes"` or `"v"` of the first layer."""
    (samples, steps, _), real = x.shape, layers[0]["bias"].dtype
    sizes, group = [len(layer["bias"]) for layer in layers], min(group, samples)
    runs = [stepper(layer, group, steps) for layer in layers]
    hidden = [np.zeros((group, steps, size), between) for size in sizes[:-1]]
    untraced = np.zeros((0, 0, 0), real)

    def run():
        raster = np.empty((samples, steps, sizes[-1]), real if layers[-1]["cell"] == "leaky" else np.uint8)
        kept = record and np.empty((samples, steps, sizes[0]), real if record == "v" else np.uint8)
        for start in range(0, samples, group):
            part = slice(start, start + group)
            sent = x[part]
            for number, layer in enumerate(runs):
                out = hidden[number][: len(sent)] if number < len(hidden) else raster[part]
                layer(sent, out, kept[part] if record == "v" and number == 0 else untraced)
                if record == "spikes" and number == 0:
                    kept[part] = out
                sent = out
        return [raster, kept] if record else raster

    return run


def events(layers, x, record=None):
    return _chain(_by_events, np.uint8, layers, x, record, max(1, ROWS_AT_ONCE // x.shape[1]))


def blas(layers, x, record=None):
    group = max(64 if any(layer["back"] for layer in layers) else 1, ROWS_AT_ONCE // x.shape[1])
    return _chain(_by_blas, layers[0]["bias"].dtype, layers, x, record, group)


@jit
def _scatter(x, weights, offsets, currents):
    targets = weights.shape[1]
    for sample in x:
        currents[:] = 0
        for step in range(len(sample)):
            ahead = currents[step * targets :]
            for source in range(sample.shape[1]):
                if sample[step, source]:
                    for target in range(targets):
                        ahead[offsets[source, target]] += weights[source, target]


def scatter(link, x):
    """Delayed currents alone, with 16-bit offsets worked out beforehand. The answer is the last sample's."""
    weights, delays = link["weights"], link["delays"]
    offsets = (delays * weights.shape[1] + np.arange(weights.shape[1])).astype(np.uint16, order="C")
    currents = np.zeros((x.shape[1] + delays.max(), weights.shape[1]), np.float32)

    def run():
        _scatter(x, weights, offsets, currents.ravel())
        return currents[: x.shape[1]]

    return run
