"""PyTorch and snnTorch: a step of training, with a fused Adam. Inputs are f32 tensors beforehand."""

import math

import torch
from torch.nn import functional

DECAY, THRESHOLD = math.exp(-1 / 20), 0.3


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(context, v):
        context.save_for_backward(v)
        return (v >= THRESHOLD).float()

    @staticmethod
    def backward(context, gradient):
        u = (context.saved_tensors[0] - THRESHOLD).mul_(math.pi / THRESHOLD)
        return gradient / u.square_().add_(1).mul_(THRESHOLD)


def _stepping(counts_of, values, x, y, rate):
    values = {name: torch.tensor(each).contiguous().requires_grad_() for name, each in values.items()}
    adam = torch.optim.Adam(values.values(), rate, eps=1e-10, fused=True)
    frames, labels = torch.tensor(x.swapaxes(0, 1)).float().contiguous(), torch.tensor(y).long()

    def backward():
        adam.zero_grad()
        (loss := functional.cross_entropy(counts_of(values, frames), labels)).backward()
        return loss.item()

    first = backward(), {name: each.grad.numpy().copy() for name, each in values.items()}

    def run():
        backward()
        torch.nn.utils.clip_grad_norm_(values.values(), 1)
        adam.step()
        return first

    return run


def snntorch_step(stages, values, x, y, rate, hoisted):
    """Dense layers. The products are `hoisted` out of the loop over time, or in it as in its tutorials."""
    import snntorch
    from snntorch import surrogate

    slope = surrogate.atan(2 / THRESHOLD)
    cells = {name: snntorch.Leaky(DECAY, THRESHOLD, slope, reset_mechanism="zero") for name in stages}

    def counts_of(values, sent):
        for name, stage in stages.items():
            weights, bias = (values[f"{stage['source']} -> {name}: {key}"] for key in ("weights", "bias"))
            if hoisted:
                currents = functional.linear(
                    sent if torch.is_tensor(sent) else torch.stack(sent), weights, bias
                )
            else:
                currents = (functional.linear(frame, weights, bias) for frame in sent)
            v, sent = torch.zeros(len(x), len(bias)), []
            for current in currents:
                fired, v = cells[name](current, v)
                sent.append(fired)
        return torch.stack(sent).sum(dim=0)

    return _stepping(counts_of, values, x, y, rate)


def _delayed(sent, weights, delays, longest, blur):
    """The conv1d method: a kernel with a tap for each delay is built from the weights and their positions."""
    distance = delays[..., None] - torch.arange(longest, -1, -1)
    kernel = weights[..., None] * (1 - distance.abs()).clamp(min=0)
    sums = functional.conv1d(functional.pad(sent.permute(1, 2, 0), (longest, 0)), kernel)
    apart, radius = torch.arange(len(sent))[:, None] - torch.arange(len(sent)), math.ceil(3 * blur)
    total = torch.exp(-0.5 * (torch.arange(-radius, radius + 1) / blur) ** 2).sum()
    shares = torch.exp(-0.5 * (apart / blur) ** 2) * (apart.abs() <= radius) / total
    return (sums @ shares).permute(2, 0, 1).contiguous()


def step(stages, values, x, y, rate):
    """See `training.Stage`. Each layer's input is made for all steps at once."""

    def counts_of(values, sent):
        for name, stage in stages.items():
            weights, bias, delays = (
                values.get(f"{stage['source']} -> {name}: {key}") for key in ("weights", "bias", "delay")
            )
            if stage["stride"]:
                images = sent.flatten(0, 1).contiguous(memory_format=torch.channels_last)
                currents = functional.conv2d(images, weights, bias, stage["stride"], weights.shape[-1] // 2)
                currents = currents.unflatten(0, sent.shape[:2])
            elif stage["longest"]:
                currents = _delayed(sent, weights, delays, stage["longest"], stage["longest"] / 4) + bias
            else:
                currents = functional.linear(sent.flatten(2), weights, bias)
            v = fired = torch.zeros_like(currents[0].detach())
            sent = []
            for current in currents:
                if stage["recurrent"]:
                    current = torch.addmm(current, fired, values[f"{name} -> {name}: weights"].T)
                v = torch.add(current, v, alpha=DECAY)
                sent.append(fired := Spike.apply(v))
                v = v * (1 - fired.detach())
            sent = torch.stack(sent)
        return sent.sum(dim=0)

    return _stepping(counts_of, values, x, y, rate)
