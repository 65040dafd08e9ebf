"""`thrc train`: its files, stopping and resuming, and what it refuses."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import thrindex
from thrindex.cli import main, terminal
from thrindex.training.settings import rate_for
from thrindex.training.stepper import Stepper

TRAIN = ["train", "plain.thr", "--data", "data", "-o", "out.thx"]


def metrics(name="out"):
    with open(f"{name}.metrics.csv", newline="") as file:
        return list(csv.DictReader(file))


def rewrite(old, new):
    text = Path("plain.thr").read_text()
    assert old in text
    Path("plain.thr").write_text(text.replace(old, new))


def refused(capsys, *arguments):
    assert main([*TRAIN, *arguments]) == 1
    assert not Path("out.thx").exists()
    message = capsys.readouterr().err
    assert "fix:" in message
    return message


def test_it_writes_an_artifact_whose_accuracy_eval_confirms(folder, capsys):
    assert (
        main([*TRAIN, "--epochs", "3", "--set", "time_jitter=1ms", "--set", "surrogate=triangle", "--json"])
        == 0
    )
    printed = capsys.readouterr()
    report = json.loads(printed.out)
    assert report["samples"] == {"training": 81, "validation": 9, "test": 60}
    assert [row["epoch"] for row in metrics()] == ["0", "1", "2", "3"]
    assert printed.err.count("epoch ") == 4
    assert main(["eval", "out.thx", "--data", "data/test.npz", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == report["test_accuracy"] > 0.6


def test_resuming_gives_the_bytes_of_an_unbroken_training(folder, monkeypatch, capsys):
    rewrite("bias = learn(0)", "delay = learn(uniform(0 ms, 4 ms), max = 4 ms)")
    options = ["--epochs", "4", "--set", "dropout=0.1", "--set", "time_jitter=2"]
    assert main([*TRAIN[:-1], "whole.thx", *options]) == 0
    step = Stepper.step

    def interrupted(self, *arguments):
        if self.adam.steps == 27:
            raise KeyboardInterrupt
        return step(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "step", interrupted)
        assert main([*TRAIN, *options]) == 130
    assert "--resume" in capsys.readouterr().err
    assert len(metrics()) == 3
    assert main([*TRAIN, *options, "--resume"]) == 0
    assert Path("out.thx").read_bytes() == Path("whole.thx").read_bytes()
    assert [row["loss"] for row in metrics()] == [row["loss"] for row in metrics("whole")]


def test_a_real_ctrl_c_loses_no_epoch_that_was_shown(folder):
    command = [sys.executable, "-m", "thrindex", *TRAIN, "--epochs", "100000"]

    def interruptible():  # A job in the background starts with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        shown = [process.stderr.readline() for _ in range(4)]
        process.send_signal(signal.SIGINT)
        shown += process.stderr.readlines()
    assert process.returncode == 130
    epochs = sum(line.startswith("epoch") for line in shown) - 1
    before = metrics()
    assert main([*TRAIN, "--resume", "--epochs", str(epochs + 3)]) == 0
    assert len(before) > epochs
    assert metrics()[: len(before)] == before


def test_starting_afresh_sets_the_old_checkpoint_aside(folder):
    assert main([*TRAIN, "--epochs", "2"]) == 0
    old = Path("out.checkpoint.npz").read_bytes()
    assert main([*TRAIN, "--epochs", "1"]) == 0
    assert Path("out.checkpoint.previous.npz").read_bytes() == old


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["-D", "threshold=2"], "another model"),
        (["--dt", "2ms"], "another target or dt"),
        (["--data", "data/test.npz"], "other data"),
        (["--seed", "1"], "another seed"),
        (["--validation", "0.5"], "another validation split"),
    ],
)
def test_a_checkpoint_of_another_training_is_named_and_kept(folder, capsys, change, named):
    assert main([*TRAIN, "--epochs", "1"]) == 0
    Path("out.thx").unlink()
    kept = Path("out.checkpoint.npz").read_bytes()
    assert f"error[E0034]: the checkpoint `out.checkpoint.npz` is from {named}" in refused(
        capsys, "--resume", *change
    )
    assert Path("out.checkpoint.npz").read_bytes() == kept


def test_a_missing_or_damaged_checkpoint_is_named(folder, capsys):
    assert "no checkpoint" in refused(capsys, "--resume")
    assert main([*TRAIN, "--epochs", "1"]) == 0
    Path("out.thx").unlink()
    whole = Path("out.checkpoint.npz").read_bytes()
    for damaged in (b"", b"text", whole[:-30], whole[:3000] + b"\xff" * 200 + whole[3200:]):
        Path("out.checkpoint.npz").write_bytes(damaged)
        assert "error[E0009]" in refused(capsys, "--resume")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("learn(", "(", "error[E0032]: `Plain` has nothing to learn"),
        (
            "word { weights = learn(kaiming())",
            "word { weights = learn(0) * 0",
            "error[E0033]: the network is silent: `word`",
        ),
        ("learn(kaiming()), bias = learn(0)", "0.001", "error[E0033]: the network is silent: `hidden`"),
        ("bias = learn(0)", "bias = round(learn(0.1))", "`ear -> hidden: bias` has no gradient"),
        ("bias = learn(0)", "delay = max(learn(2), 1)", "cannot be learned as it is written"),
        ("bias = learn(0)", "bias = learn(range(32) / 32)[0:16]", "rearranges a learned array"),
        ("epochs = 8", "lr = 0.1", "did you mean `learning_rate`?"),
    ],
)
def test_a_model_that_cannot_be_trained_is_named(folder, capsys, old, new, named):
    rewrite(old, new)
    assert named in refused(capsys)


def test_bad_data_is_named(folder, capsys, task):
    x, y = task
    for arrays, named in [
        ({"x": x}, "has no labels"),
        ({"x": x, "y": y + 1}, "the label 3 is out of range"),
        ({"x": x, "y": y - 1}, "the label `-1` is not a class"),
        ({"x": x[:, :10], "y": y}, "the model has T = 20"),
        ({"x": 0 * x, "y": y}, "the input is all zeros"),
    ]:
        np.savez("bad.npz", **arrays)
        assert named in refused(capsys, "--data", "bad.npz")


def test_a_diverging_loss_is_named_and_the_last_good_checkpoint_goes_on(folder, capsys):
    rewrite("LIF[3]", "LI[3]")
    assert main([*TRAIN, "--epochs", "2"]) == 0
    Path("out.thx").unlink()
    kept = Path("out.checkpoint.npz").read_bytes()
    for rate in ("1e4", "1e38"):
        message = refused(capsys, "--resume", "--learning-rate", rate)
        assert "error[E0026]: the training diverged in epoch 3" in message
        assert "keeps epoch 2" in message
        assert Path("out.checkpoint.npz").read_bytes() == kept
    assert main([*TRAIN, "--resume"]) == 0


def test_weights_that_run_away_behind_a_bounded_loss_are_named(folder, capsys):
    assert "error[E0026]: the training diverged" in refused(capsys, "--learning-rate", "1000")


@pytest.mark.parametrize(
    "settings",
    [
        {"epochs": 0},
        {"epochs": 1.5},
        {"dropout": 1},
        {"learning_rate": float("nan")},
        {"schedule": "x"},
        {"clip": [1]},
    ],
)
def test_a_setting_out_of_range_is_named(build, plain, task, settings):
    with pytest.raises(thrindex.Error, match=f"`{next(iter(settings))}` must be"):
        thrindex.train(build(plain), task, **settings)


def test_fine_tuning_holds_out_the_same_samples_and_spares_its_model(folder, capsys):
    first = thrindex.train("plain.thr", "data", "first.thx", epochs=1, seed=7, validation=0.5)
    again = thrindex.train("first.thx", "data", epochs=1)
    assert (again.samples, again.history[0]["validation_accuracy"]) == (
        first.samples,
        first.validation_accuracy,
    )
    assert main(["train", "first.thx", "--data", "data", "-o", "first.thx"]) == 1
    assert "would destroy" in capsys.readouterr().err


def test_a_rate_in_the_train_block_is_used_as_it_is_even_if_it_is_the_usual_one(folder):
    rewrite("learning_rate = 0.01", "learning_rate = 0.001, schedule = constant")
    training = thrindex.train("plain.thr", "data", "out.thx", epochs=1)
    assert (
        training.history[1]["learning_rate"] == thrindex.load("out.thx").design.recipe.learning_rate == 0.001
    )


def test_an_error_shows_the_option_that_was_typed(folder, capsys):
    assert "--set epochs = x" in refused(capsys, "--set", "epochs=x")
    assert "--dt = 2" in refused(capsys, "--dt", "2")


def test_samples_without_time_are_blamed_on_their_layout(folder, capsys, task):
    np.savez("swapped.npz", x=task[0].swapaxes(0, 1), y=task[1])
    assert "[samples, T, features...]" in refused(capsys, "--data", "swapped.npz")


def test_a_count_of_validation_samples_is_not_taken_for_a_percentage(folder, capsys):
    assert main([*TRAIN, "--validation", "50"]) == 1
    assert "`validation` must be" in capsys.readouterr().err
    assert main([*TRAIN, "--validation", "50%", "--epochs", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["samples"]["validation"] == 45


def test_it_does_not_write_over_its_data(folder, capsys):
    Path("data/train.npz").rename("out.checkpoint.npz")
    assert "would destroy" in refused(capsys, "--data", "out.checkpoint.npz")


def test_the_defaults_train_on_few_samples_and_a_given_rate_is_kept(folder, task):
    rewrite("train { epochs = 8, batch_size = 8, learning_rate = 0.01 }", "")
    few = task[0][:24], task[1][:24]
    hasty, given = (thrindex.train("plain.thr", few, **own) for own in ({}, {"learning_rate": 0.001}))
    assert hasty.history[-1]["accuracy"] > 0.9 > given.history[-1]["accuracy"]
    assert "`learning_rate` was 0.01;" in hasty.notes[0]
    tuned = thrindex.train(hasty.model, few)
    assert [max(row["learning_rate"] for row in each.history) for each in (hasty, given, tuned)] == (
        pytest.approx([0.01, 0.001, 0.001], rel=0.01)
    )
    assert [rate_for(samples) for samples in (1000, 2000, 2700)] == [0.002, 0.001, 0.001]


def test_notes_say_what_imbalanced_data_hides(folder, task):
    x, y = task
    assert thrindex.train("plain.thr", task).notes == []
    rare = (y == 0) | (np.arange(len(y)) < 9)
    guess, uncovered = thrindex.train("plain.thr", (x[rare] * 0 + x[0], y[rare])).notes
    assert "the commonest class gives 81.8%" in guess
    assert "no sample of class `1` or `2`" in uncovered


def test_python_takes_a_setting_as_text(folder, task):
    text, steps = (
        thrindex.train("plain.thr", task, epochs=1, time_jitter=jitter).history[1]["loss"]
        for jitter in ("2 ms", 2)
    )
    assert text == steps


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_on_a_terminal_the_bar_is_erased_before_each_epoch_line(folder, monkeypatch):
    ours, theirs = os.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_PATIENCE_SECONDS", -1)
    with open(theirs, "w", encoding="utf-8") as screen, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", screen)
        with terminal.progress_bar("Plain") as report:
            report(1, 2)
            terminal.show([["epoch 1"]], stderr=True)
        terminal.show([["end"]], stderr=True)
        screen.flush()
        shown = b""
        while b"end" not in shown:
            shown += os.read(ours, 1 << 16)
    os.close(ours)
    assert re.search(rb"Plain.*\x1b\[2Kepoch 1\r\n", shown, re.DOTALL)


def test_a_trained_model_comes_back_from_the_json_format_as_formatted_source(folder):
    assert main([*TRAIN, "--epochs", "1"]) == 0
    assert main(["export", "out.thx", "--to", "thx-json", "-o", "json.thx"]) == 0
    assert main(["import", "json.thx", "-o", "back.thr"]) == 0
    assert main(["fmt", "--check", "back.thr"]) == 0
