"""Files of every format version still open, and give the bits that they gave when they were written."""

from typing import get_args

import numpy as np
import pytest
from store_artifacts import STORED, results

import thrindex
from thrindex.artifact.archive import FORMAT_VERSION
from thrindex.ir import design, network
from thrindex.ir.graph import SIGNATURES

FILES = sorted(STORED.glob("*.thx"))
NEVER_STORED = {"propagator"}
"""`discretise` makes it from the authored half, and `resolve` leaves only its values in the other."""


def assert_as_stored(model, path, backend):
    with np.load(path.with_suffix(".npz")) as file:
        expected = dict(file)
    found = results(model, expected.pop("x"), backend=backend)
    assert 0 < np.count_nonzero(expected["raster"]) < expected["raster"].size
    assert {key: array.tobytes() for key, array in found.items()} == {
        key: array.tobytes() for key, array in expected.items()
    }


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_runs_to_the_same_raster_and_states(path, backend):
    assert_as_stored(thrindex.load(path), path, backend)


def test_the_authored_half_still_means_the_same(tmp_path):
    path = STORED / "v1-everything.thx"
    thrindex.compile(path, dt="0.5 ms").save(tmp_path / "fine.thx")
    assert_as_stored(thrindex.compile(tmp_path / "fine.thx", dt="1 ms"), path, "interpreter")


def test_each_version_has_its_files():
    assert {path.name.split("-")[0] for path in FILES} == {f"v{n + 1}" for n in range(FORMAT_VERSION)}


def test_they_hold_everything_that_can_be_stored():
    """When this fails, add a source with what is new to `store_artifacts.BUILDS`, and run that."""
    models = [thrindex.load(path) for path in FILES]
    designs, networks = [each.design for each in models], [each.network for each in models]
    neurons = [neuron for each in designs for neuron in each.neurons]
    layers = [layer for each in networks for layer in each.layers]
    blocks = [block for neuron in neurons for block in neuron.blocks]
    authored, resolved = ([c for each in half for c in each.connections] for half in (designs, networks))
    operations = {node.op for each in (*designs, *neurons, *layers) for node in each.graph}
    assert operations == set(SIGNATURES) - NEVER_STORED
    assert set(map(type, blocks)) == set(get_args(design.Block))
    assert {each.method for each in blocks if type(each) is design.Dynamics} == set(get_args(design.Method))
    assert {type(each.pattern) for each in authored} == set(get_args(design.Pattern))
    assert {type(each.pattern) for each in resolved} == set(get_args(network.Pattern))
    assert {each.order for each in resolved} == set(get_args(network.Connection.__annotations__["order"]))
    assert {each.precision for each in networks} == set(get_args(design.Precision))
    assert any(each.retimed_from for each in networks) and any(each.target.chip for each in networks)
    assert all(any(getattr(layer, field) for layer in layers) for field in ("late", "start", "integers"))
