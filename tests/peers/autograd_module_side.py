"""`thrindex.torch.Module` as its users meet it. This runs in PyTorch's environment."""

import copy
import io
import os
import re
import tempfile
import traceback
from pathlib import Path

import numpy as np
import torch

import thrindex
from thrindex.torch import Module

PAGE = Path(__file__).resolve().parents[2] / "docs" / "pytorch.md"
SOURCE = """use std.neurons: LI, LIF
model Small {
    dt = 1 ms, T = 20
    input x: spikes[2, 3] { max = 2 }
    layer a: LIF[24](tau_mem = learn(9 ms, min = 2 ms), threshold = 0.5)
    output y: LI[2, 2]
    connect x -> a { weights = learn(normal(0.1, 0.3)), delay = learn(uniform(0.2, 3.8), max = 4) }
    connect a -> y { weights = learn(kaiming()), bias = learn(0) }
}"""


def small(**settings):
    x = torch.poisson(torch.full((6, 20, 2, 3), 0.5))
    return Module(thrindex.compile("small.thr", text=SOURCE), **settings), x


def fit(net, x, steps=30):
    wanted, adam = torch.randn(len(x), 2, 2), torch.optim.Adam(net.parameters(), 0.01)
    losses = []
    for _ in range(steps):
        adam.zero_grad()
        (loss := (net(x).mean(dim=1) - wanted).square().mean()).backward()
        adam.step()
        losses.append(loss.item())
    return losses


def refusal(action):
    try:
        action()
    except thrindex.Error as fault:
        return str(fault)
    raise AssertionError("it was not refused")


def check_the_manual():
    blocks, names = dict(re.findall(r"```(py|thr)\n(.*?)```", PAGE.read_text(), re.S)), {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("tracker.thr").write_text(blocks["thr"])
        exec(blocks["py"], names)
        found = thrindex.load("tracker.thx").run(names["x"].numpy()).raster
        os.chdir(PAGE.parent)
    assert names["losses"][-1] < names["losses"][0] / 5, names["losses"]
    assert abs(found - names["wanted"].numpy()).mean() < 0.6 * names["wanted"].abs().mean()


def check_that_the_sealed_model_runs_as_eval_mode():
    net, x = small(dropout=0.2)
    losses = fit(net, x)
    assert losses[-1] < losses[0] / 2
    assert not torch.equal(net(x), net(x))
    found = net.eval()(x).detach().numpy()
    assert found.shape == (6, 20, 2, 2)
    assert np.allclose(net.sealed().run(x.numpy()).raster.reshape(found.shape), found, atol=1e-4)
    assert np.allclose(net(x[3]).detach(), found[3]) and np.allclose(net(x.to(torch.uint8)).detach(), found)


def check_bounds():
    net, x = small()
    net.learned["a: tau_mem"].data[:] = -1
    net.learned["x -> a: delay"].data[:] = 9
    net(x).sum().backward()
    assert (net.learned["a: tau_mem"] == 0.002).all() and (net.learned["x -> a: delay"] == 4).all()


def check_copies():
    net, x = small()
    fit(net, x, 3)
    torch.save(net, whole := io.BytesIO())
    torch.save(net.state_dict(), state := io.BytesIO())
    (loaded := small()[0]).load_state_dict(torch.load(io.BytesIO(state.getvalue())))
    expected = net(x)
    for other in (copy.deepcopy(net), torch.load(io.BytesIO(whole.getvalue()), weights_only=False), loaded):
        assert torch.equal(other(x), expected)
        fit(other, x, 2)
        assert not torch.equal(other(x), expected) and torch.equal(net(x), expected)


def check_inside_a_larger_model():
    inner, x = small()
    net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Sigmoid(), inner, torch.nn.Linear(2, 2))
    before, losses = net[0].weight.clone(), fit(net, x)
    assert losses[-1] < losses[0] / 2 and not torch.equal(before, net[0].weight)
    expected = net(x)
    with torch.no_grad():
        assert torch.equal(net(x), expected)
    with torch.autocast("cpu"):
        net(x).sum().backward()


def check_two_passes_before_one_backward():
    """Each backward pass must have its own forward pass's dropout."""
    (net, x), gradients = small(dropout=0.5), []
    for together in (True, False):
        torch.manual_seed(1)
        net.zero_grad()
        for loss in (
            [net(x[:1]).sum() + net(x[1:]).sum()]
            if together
            else (net(each).sum() for each in (x[:1], x[1:]))
        ):
            loss.backward()
        gradients.append(net.learned["x -> a: weights"].grad.clone())
    assert torch.allclose(*gradients) and gradients[0].any()


def check_a_cap_on_counts():
    net, x = small()
    x = (2 * x).requires_grad_()
    (found := net(x)).sum().backward()
    assert torch.equal(found, net(x.detach().long()))
    assert not x.grad[x > 2].any() and x.grad[x == 2].any()


def check_refusals():
    net, x = small()
    assert "has shape [6, 9, 2, 3]" in refusal(lambda: net(x[:, :9]))
    assert "not finite" in refusal(lambda: net(x / 0))
    assert "no setting `lr`" in refusal(lambda: small(lr=1))
    net.blur = 3
    assert "`blur` must be from 0 to 1" in refusal(lambda: net(x))
    net.blur, net.learned["a -> y: bias"].data[0] = 0, torch.nan
    assert "`a -> y: bias` is no longer finite" in refusal(lambda: net(x))


def all_checks():
    """The traceback of each that fails."""
    failures = {}
    for name, check in globals().items():
        if name.startswith("check_"):
            torch.manual_seed(0)
            try:
                check()
            except Exception:
                failures[name] = traceback.format_exc()
    return failures
