"""PyTorch and the libraries on it, in inference mode. Inputs are f32 tensors, time first, beforehand."""

import ctypes
import math

import numpy as np
import torch
from torch.nn import functional

DECAY, THRESHOLD = math.exp(-1 / 20), 0.3
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3

# Keep freed tensors in the heap, so that the next step's are not paged in afresh.
if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
    mallopt(M_TRIM_THRESHOLD, 2**30)
    mallopt(M_MMAP_THRESHOLD, 2**25)


def _time_first(x):
    return torch.from_numpy(np.ascontiguousarray(x.swapaxes(0, 1), np.float32))


def _linear(layer, kind=torch.nn.Linear):
    linear = kind(*layer["feed"]["weights"].shape)
    linear.load_state_dict(
        {"weight": torch.tensor(layer["feed"]["weights"].T), "bias": torch.tensor(layer["bias"])}
    )
    return linear


def _snntorch_step(layers):
    """Neither of snnTorch's own subtracting resets is quite the model's, and this one costs it less."""
    import snntorch

    pairs = [(_linear(each), snntorch.Leaky(DECAY, THRESHOLD, reset_mechanism="none")) for each in layers]

    def step(sent, potentials):
        for number, (linear, neurons) in enumerate(pairs):
            sent, potentials[number] = neurons(linear(sent), potentials[number])
            potentials[number].sub_(sent, alpha=THRESHOLD)
        return sent

    return step


def snntorch_chain(layers, x):
    step, frames = _snntorch_step(layers), _time_first(x)

    @torch.inference_mode()
    def run():
        potentials = [torch.zeros(len(x), len(layer["bias"])) for layer in layers]
        return torch.stack([step(frame, potentials) for frame in frames]).numpy().swapaxes(0, 1)

    return run


def spikingjelly_chain(layers, x, step_mode):
    from spikingjelly.activation_based import functional, layer, neuron

    net, frames = torch.nn.Sequential(), _time_first(x)
    for each in layers:
        net.append(_linear(each, layer.Linear))
        net.append(neuron.LIFNode(1 / (1 - DECAY), decay_input=False, v_threshold=THRESHOLD, v_reset=None))
    functional.set_step_mode(net.eval(), step_mode)

    @torch.inference_mode()
    def run():
        functional.reset_net(net)
        raster = net(frames) if step_mode == "m" else functional.multi_step_forward(frames, net)
        return raster.numpy().swapaxes(0, 1)

    return run


def conv1d(link, x):
    """Delayed currents alone, convolving over time with a tap for each delay. It gives the last sample's."""
    taps = np.arange(link["delays"].max(), -1, -1)
    kernel = torch.tensor(link["weights"].T[..., None] * (link["delays"].T[..., None] == taps)).contiguous()
    padded = functional.pad(torch.tensor(x, dtype=torch.float32).transpose(1, 2), (len(taps) - 1, 0))
    return torch.inference_mode()(lambda: functional.conv1d(padded, kernel)[-1].numpy().T)


def convolutional(stages, x):
    """See `convolutions.stages_of`. Channels come last, for oneDNN, and the neurons are stepped in place."""

    def laid_out(tensor):
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor

    frames = [laid_out(frame) for frame in _time_first(x)]
    weights = [laid_out(torch.tensor(stage["weights"])) for stage in stages]

    @torch.inference_mode()
    def run():
        potentials, raster = [laid_out(torch.zeros(len(x), *stage["shape"])) for stage in stages], []
        for sent in frames:
            for stage, each, v in zip(stages, weights, potentials, strict=True):
                if stage["kind"] == "pool":
                    sent = functional.avg_pool2d(sent, stage["stride"], divisor_override=1)
                    continue
                if stage["kind"] == "dense":
                    v += functional.linear(sent.flatten(1), each)
                else:
                    v += functional.conv2d(sent, each, None, stage["stride"], stage["padding"])
                sent = v.floor().clamp_(min=0)
                v.addcmul_(v, sent.sign(), value=-1)
            raster.append(sent)
        return torch.stack(raster).numpy().swapaxes(0, 1)

    return run
