"""`thrc fmt` on files, folders and standard input."""

import io
import sys
from pathlib import Path

import pytest

from thrindex import limits
from thrindex.cli import main

LOOSE, TIDY, BROKEN = "fn f(τ)=τ # é\n".encode(), "fn f(τ) = τ  # é\n".encode(), b"fn  f( =\n"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(contents):
        for name, content in contents.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(content)
        return lambda: [Path(name).read_bytes() for name in contents]

    return write


def test_a_folder_is_searched_and_a_bad_file_is_left_as_it_is(files, capsys):
    names = ("a.thr", "b.thr", "in/c.THR", ".venv/d.thr", "e.txt", "latin.thr")
    read = files(dict(zip(names, (BROKEN, LOOSE, LOOSE, LOOSE, LOOSE, b"#  \xe9 "), strict=True)))
    assert main(["fmt", ".", "gone.thr"]) == 1
    assert read() == [BROKEN, TIDY, TIDY, LOOSE, LOOSE, b"#  \xe9 "]
    printed = capsys.readouterr().err
    assert all(each in printed for each in ("E0300", "E0021", "E0001", "5 files: 2 formatted, 3 failed"))


def test_check_writes_nothing_and_says_where(files, capsys):
    read = files({"a.thr": b"# a\n" + LOOSE, "b.thr": TIDY})
    assert main(["fmt", "--check", "b.thr"]) == 0
    assert main(["fmt", "--check", "a.thr", "b.thr"]) == 1
    assert capsys.readouterr().out == "a.thr:2:8: not formatted\n"
    assert read() == [b"# a\n" + LOOSE, TIDY]


def test_files_from_windows_keep_their_line_ends(files):
    tidy = TIDY.replace(b"\n", b"\r\n")
    read = files({"a.thr": b"\xef\xbb\xbf" + LOOSE.replace(b"\n", b"\r\n"), "b.thr": b"\xef\xbb\xbf" + tidy})
    assert main(["fmt", "--check", "b.thr"]) == 0
    assert main(["fmt", "."]) == 0
    assert read() == [tidy, b"\xef\xbb\xbf" + tidy]


def test_a_file_is_not_made_too_large_to_read(files, monkeypatch, capsys):
    monkeypatch.setattr(limits, "SOURCE_BYTES", len(LOOSE))
    read = files({"a.thr": LOOSE})
    assert main(["fmt", "a.thr"]) == 1
    assert read() == [LOOSE]
    assert "too large once formatted" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "given", "status", "printed"),
    [
        ([], LOOSE, 0, TIDY),
        ([], TIDY, 0, TIDY),
        ([], BROKEN, 1, b""),
        (["--check"], TIDY, 0, b""),
        (["--check"], LOOSE, 1, b"<stdin>:1:8: not formatted\n"),
    ],
)
def test_standard_input(options, given, status, printed, monkeypatch, capsysbinary):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
    assert main(["fmt", *options, "-"]) == status
    assert capsysbinary.readouterr().out == printed
