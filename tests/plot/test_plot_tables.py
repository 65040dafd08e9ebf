"""Training curves and sweeps, from rows and from files."""

import pytest

import thrindex
from thrindex.plot import plot_sweep, plot_training
from thrindex.plot.history import read_history

METRICS = """epoch,loss,accuracy,validation_accuracy,learning_rate,seconds,best,rate_hidden,rate__$x_{$
0,,,0.1,0.002,0,1,,
1,1.5,0.5,0.625,0.002,2.5,1,0.02,0.25
2,0.75,0.875,0.5,1e-05,2.25,0,0.04,0.5
"""
SWEEP = """tau,width,T,dt_ms,accuracy,synaptic_ops,error
1 ms,256,,,,,"too short, by far"
20 ms,256,100,1,0.875,2000.5,
20 ms,256,25,1,0.5,500,
20 ms,64,25,1,0.25,125,
"""
FORMS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "titled": lambda text: "Run of 2 May\n\n" + text + "\n,,,\n",
    "european": lambda text: text.replace(",", ";").replace(".", ",").replace("; by", ", by"),
    "tabs": lambda text: text.replace(",", "\t").replace("\t by", ", by"),
    "capitals": lambda text: text.replace("accuracy", "Accuracy").replace("dt_ms", "DT ms"),
}


@pytest.fixture
def read(tmp_path):
    def history(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_history(tmp_path / "table.csv")

    return history


def labels(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_training_curves_skip_blanks_and_mark_the_kept_epoch(read):
    kind, rows = read(METRICS)
    figure = plot_training(rows)
    lines = {each.get_gid(): each.get_xydata().tolist() for axes in figure.axes for each in axes.lines}
    assert kind == "training" and figure.get_suptitle().endswith("kept epoch 1, 62.5% on validation")
    assert lines["loss"] == [[1, 1.5], [2, 0.75]] and lines["rate"] == [[1, 0.25], [2, 0.5]]
    assert lines["validation"] == [[0, 10], [1, 62.5], [2, 50]] and lines["kept"][0][0] == 1
    assert len(labels(figure.axes[3])) == 2 and figure._repr_png_()


def test_training_takes_text_and_none_and_a_loss_that_diverged():
    rows = [
        {"epoch": "1", "loss": "2", "accuracy": 0.5, "validation_accuracy": None},
        {"epoch": 2, "loss": "inf"},
    ]
    loss, accuracy, *_ = plot_training(rows).axes
    assert loss.lines[0].get_xydata().tolist() == [[1, 2]] and labels(accuracy) == ["training"]


def test_a_sweep_has_a_line_for_each_setting_that_varied(read):
    kind, rows = read(SWEEP)
    figure = plot_sweep(rows)
    by_steps, by_cost = figure.axes
    assert kind == "sweep" and figure.get_suptitle() == "Sweep, 4 points, of which 1 failed"
    assert [each.get_xydata().tolist() for each in by_steps.lines] == [[[25, 50], [100, 87.5]], [[25, 25]]]
    assert list(by_cost.lines[0].get_xdata()) == [500, 2000.5]
    assert labels(by_cost) == ["width = 256", "width = 64"]


@pytest.mark.parametrize(
    ("points", "ticks"),
    [
        ([{"T": 100, "dt_ms": 1}, {"T": 50, "dt_ms": 2}], ["50\n2 ms", "100\n1 ms"]),
        ([{"T": 9, "dt_ms": 1, "tau": "'-5 ms"}, {"T": 9, "dt_ms": 1, "tau": "20 ms"}], ["-5 ms", "20 ms"]),
    ],
)
def test_retiming_or_a_sweep_at_one_length_is_one_line(points, ticks):
    (axes,) = plot_sweep([point | {"accuracy": 0.5} for point in points]).axes
    assert len(axes.lines) == 1 and [tick.get_text() for tick in axes.get_xticklabels()] == ticks


def test_messages_do_not_decide_the_separator(read):
    _, rows = read(SWEEP + "2 ms,8,,,,,too fast; slow down\n" * 5)
    assert (rows[1]["accuracy"], rows[-1]["error"]) == (0.875, "too fast; slow down")


@pytest.mark.parametrize("text", [METRICS, SWEEP], ids=["metrics", "sweep"])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_saved_another_way_reads_the_same(read, text, form):
    assert read(FORMS[form](text)) == read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither training metrics nor a sweep"),
        ("t,channel\n1,2\n", "neither training metrics nor a sweep"),
        (METRICS.splitlines()[0], "no epochs"),
        (METRICS.replace("0.75", "high"), "line 4: `high` is not a number"),
        (METRICS.replace("0.875", "87.5"), "fraction from 0 to 1"),
        (METRICS + METRICS, "epoch 0 is there twice"),
        (METRICS.replace("seconds", "loss"), "two columns named `loss`"),
        ("\n".join(SWEEP.splitlines()[:2]), "too short, by far"),
    ],
)
def test_a_spoilt_table_names_its_cause(read, text, message):
    with pytest.raises(thrindex.Error, match=message):
        kind, rows = read(text)
        (plot_training if kind == "training" else plot_sweep)(rows)
