"""Parse a file, reporting as many of its syntax errors as can be told apart."""

import io
import sys
from functools import cache
from pathlib import Path

import lark
from lark import Lark, UnexpectedInput

from thrindex import limits
from thrindex.diagnostics import Code, Report, Source, Span, error, size_text
from thrindex.storage.cache import cached, fingerprint
from thrindex.storage.files import reading as reading_file
from thrindex.storage.files import shipped
from thrindex.syntax import tree
from thrindex.syntax.actions import Actions, LineEnds, Reading, reading
from thrindex.syntax.mistakes import describe

_MOST_REREAD = 200_000
"""Characters. Each further error costs another pass, so a huge file reports fewer."""


def read_source(path: Path, span: Span | None = None) -> Source:
    with reading_file(path, span) as file:
        content = file.read(limits.SOURCE_BYTES + 1)
    if len(content) > limits.SOURCE_BYTES:
        fix = "keep large arrays in .npy files and `load` them"
        raise limits.beyond(f"`{path}` is too large", size_text(limits.SOURCE_BYTES), span, fix)
    try:
        return Source(str(path), io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read())
    except UnicodeDecodeError as fault:
        line = content.count(b"\n", 0, fault.start) + 1
        cause = f"line {line} holds the byte 0x{fault.object[fault.start]:02x}"
        fix = "save the file with the encoding UTF-8"
        raise error(Code.UNREADABLE, f"`{path}` is not UTF-8 text", span, cause=cause, fix=fix) from None


def parse(source: Source, most_errors: int = 10) -> tuple[tree.Declaration, ...]:
    """After an error its line is blanked and the text is parsed again, to find the next one."""
    report = Report()
    text = source.text
    declarations: tuple[tree.Declaration, ...] = ()
    for _ in range(min(most_errors, 1 + _MOST_REREAD // (len(source.text) + 1))):
        state = Reading(source, report)
        entered = reading.set(state)
        try:
            declarations = lalr_parser().parse(text)  # type: ignore[assignment]
            break
        except UnexpectedInput as fault:
            mistake, line = describe(fault, state, lalr_parser())
            report.add(mistake)
            if line is None:
                break
            text = text[: line.start] + " " * len(text[line]) + text[line.stop :]
        finally:
            reading.reset(entered)
    report.stop_on_errors()
    return declarations


def parse_expression(option: str, text: str) -> tree.Expression:
    """Parse the value of an option of the command line, such as `-D width` or `--dt`."""
    # Messages show the text as it was typed, with its first characters standing in for the wrapper.
    shown = Source("<definition>", f"{option} = {text}")
    wrapped = "fn f()=".ljust(len(shown.text) - len(text)) + text
    state = Reading(shown, Report())
    entered = reading.set(state)
    try:
        declarations: tuple[tree.Declaration, ...] = lalr_parser().parse(wrapped.replace("\n", " "))  # type: ignore[assignment]
    except UnexpectedInput as fault:
        raise describe(fault, state, lalr_parser()).error from None
    finally:
        reading.reset(entered)
    assert isinstance(declarations[0], tree.Function)
    return declarations[0].body


def grammar_text() -> str:
    return (shipped("grammar") / "thr.lark").read_text(encoding="utf-8")


@cache
def lalr_parser() -> Lark:
    grammar = grammar_text()

    def tables() -> bytes:
        saved = io.BytesIO()
        Lark(grammar, parser="lalr", transformer=Actions(), postlex=LineEnds()).save(saved)
        return saved.getvalue()

    key = f"{grammar} {lark.__version__} {sys.version} {fingerprint('syntax')}"
    return Lark.load(io.BytesIO(cached(key, tables)))
