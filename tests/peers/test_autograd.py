"""Gradients against PyTorch's autograd on equations that are written out in it, and `thrindex.torch`."""

import re
import sys
from pathlib import Path

import pytest
from environments import call

pytestmark = pytest.mark.slow

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
UNTRAINABLE = {"PoissonSource", "RateEncoder", "DeltaEncoder"}
"""Their spikes come from a random draw or from rounding."""


def in_torch(module, function):
    return call(
        "torch", HERE / "autograd_start.py", "run", [str(HERE), str(ROOT), *sys.path], module, function
    )


@pytest.fixture(scope="module")
def found():
    return in_torch("autograd_side", "all_cases")


def test_outputs_gradients_and_steps_equal_autograd(found):
    faults = {name: pairs for name, pairs in found.items() if isinstance(pairs, str)}
    for name in found.keys() - faults.keys():
        within = 1e-6 if "clipped" in name else 1e-8  # PyTorch adds 1e-6 to the norm that it clips by.
        for key, (ours, theirs) in found[name].items():
            if ours.shape != theirs.shape or not abs(ours - theirs).max() < within * abs(theirs).max():
                faults[f"{name}: {key}"] = ours, theirs
    assert not faults and len(found) > 180


def test_every_standard_neuron_is_covered(found):
    text = "".join((ROOT / "stdlib" / name).read_text() for name in ("neurons.thr", "encoders.thr"))
    assert (
        set(re.findall(r"^neuron (\w+)", text, re.M)) - {name.split(",")[0] for name in found} == UNTRAINABLE
    )


def test_the_module():
    assert "\n".join(in_torch("autograd_module_side", "all_checks").values()) == ""
