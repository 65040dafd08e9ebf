"""`thrc plot`."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from thrindex.cli import main
from thrindex.cli.arguments.plotting import KINDS
from thrindex.plot import canvas, kinds

SOURCE = """use std.neurons: LIF
model M { dt = 1 ms, T = 20, input x: spikes[2], output o: LIF[1]
    connect x -> o { weights = 0.6, delay = 2 ms } }"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.thr").write_text(SOURCE)
    np.savez("$d_{$.npz", x=np.arange(80).reshape(2, 20, 2) > 60, y=[0, 0])
    Path("log.csv").write_text("epoch,loss,accuracy\n1,2,0.5\n")


@pytest.fixture
def saved(monkeypatch):
    figures = []
    monkeypatch.setattr(canvas, "save_figure", lambda figure, *_: figures.append(figure))
    return figures


def test_the_command_offers_every_kind():
    assert KINDS == kinds.ACTIVITY + kinds.STRUCTURE


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_drawn_beside_a_retimed_build(kind):
    assert main(["plot", "m.thr", "--kind", kind, "--dt", "2ms", "--compare", "--dpi", "40"]) == 0
    with Image.open(f"m.{kind}.png") as image:
        assert np.asarray(image.convert("L")).min() < 128


def test_the_title_names_the_sample(saved):
    assert main(["plot", "m.thr", "-i", "$d_{$.npz", "--sample", "1", "--window", "5ms:0.015s"]) == 0
    assert saved[0].get_suptitle() == r"M, dt = 1 ms, \$d_{\$.npz[1], label 0"
    assert saved[0].axes[0].get_title("right").startswith("9 spikes")


def test_events_are_binned_at_the_step_of_each_build(saved):
    Path("events.csv").write_text("time_ms,channel\n3.6,1\n")
    assert main(["plot", "m.thr", "-i", "events.csv", "--dt", "0.5ms", "--compare", "--show", "x"]) == 0
    assert [axes.lines[0].get_xdata()[0] for axes in saved[0].axes] == [3, 3.5]


def test_an_svg_repeats_exactly_and_has_the_size_asked_for():
    for name in ("a.svg", "b.SVG"):
        assert main(["plot", "log.csv", "-o", name, "--size", "8x5"]) == 0
    assert Path("a.svg").read_bytes() == Path("b.SVG").read_bytes()
    assert ElementTree.parse("a.svg").getroot().get("viewBox") == "0 0 576 360"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.thr --compare", "no build to compare"),
        ("m.thr --show p", "has no layer `p`"),
        ("m.thr --kind rates --show o.v", "has no rate"),
        ("m.thr -i $d_{$.npz --sample 2", "has 2 samples"),
        ("m.thr --window 1s:", "starts outside the run"),
        ("m.thr --kind graph --show o", "`--show` does not apply"),
        ("m.thr --kind graph -o missing/m.png", "cannot write"),
        ("log.csv --kind rates", "does not apply to a table"),
        ("lost.csv", "file not found"),
    ],
)
def test_a_fault_is_named_and_leaves_no_file(arguments, message, capsys):
    before = set(Path().iterdir())
    assert main(["plot", *arguments.split()]) == 1
    assert message in capsys.readouterr().err and set(Path().iterdir()) == before
