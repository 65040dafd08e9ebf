"""Turn the parser's complaint into a diagnostic."""

import re
from typing import NamedTuple

from lark import Lark, UnexpectedInput, UnexpectedToken

from thrindex.diagnostics import Code, Error, Span, error
from thrindex.syntax.actions import OPERATORS, Reading, span_of
from thrindex.syntax.advice import Stop, advise

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_DESCRIBED = {"NAME": "a name", "NUMBER": "a number", "_NEWLINE": "the end of the line"}
_ITEMS = {"file": "a declaration", "model": "an item of a model", "neuron": "an item of a neuron"}
NOT_CODE = re.compile(r'"[^"\n]*"|#.*')
_CONTINUATION = re.compile(r"\s*([-+*/{]|(then|else|and|or)\b)")


class Mistake(NamedTuple):
    error: Error
    line: slice | None
    """A line without which the rest can be parsed, unless that would only give follow-on errors."""


def describe(fault: UnexpectedInput, state: Reading, parser: Lark) -> Mistake:
    text = state.source.text
    token = fault.token if isinstance(fault, UnexpectedToken) else None
    at_end = token is not None and token.type == "$END"
    if token is None or at_end:
        position = len(text.rstrip()) if at_end else fault.pos_in_stream or 0
        span = Span(state.source, position, position + (not at_end))
    else:
        span = span_of(token)
    accepted = fault.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    words = {
        terminal.pattern.value
        for terminal in parser.terminals
        if terminal.name in accepted and terminal.pattern.type == "str" and terminal.name != "_NEWLINE"
    }
    *enclosing, head = state.heads
    bracket = state.open_brackets[-1] if state.open_brackets else None
    previous = state.tokens[0] if state.tokens[1] is token else state.tokens[1]
    block = str(enclosing[-1]) if enclosing else "file"
    stop = Stop(span, previous, span_of(head) if head else span, block, str(bracket or ""), words)

    if bracket and (at_end or _is_left_open(stop)):
        fix = f"close it with `{CLOSERS[bracket]}`"
        also = [] if at_end else [(stop.head if bracket == "{" else span, "still open here")]
        message = f"this `{bracket}` is never closed"
        return Mistake(error(Code.SYNTAX, message, span_of(bracket), "opened here", also=also, fix=fix), None)

    # In a model any word may start a setting, so a wrong keyword shows only at the token after it.
    if block in _ITEMS and (head is None or (block == "model" and head is previous and head.type == "NAME")):
        span, expected = stop.head, _ITEMS[block]
    else:
        expected = _expected(accepted, stop)
    message = f"expected {expected}, found {_found(span)}"
    return Mistake(error(Code.SYNTAX, message, span, "unexpected", fix=advise(stop)), _spare_line(stop))


def _unclosed(text: str, brackets: str) -> int:
    code = NOT_CODE.sub("", text)
    return sum(code.count(bracket) - code.count(CLOSERS[bracket]) for bracket in brackets)


def _is_left_open(stop: Stop) -> bool:
    """Whether a missing closer explains the error better than the token at which it showed."""
    if stop.bracket != "{" and stop.span.text in CLOSERS.values():
        return stop.span.text != CLOSERS[stop.bracket] and (
            stop.span.text != "}" or _unclosed(stop.span.source.text, stop.bracket) > 0
        )
    if stop.bracket == "{":
        ran_on = stop.belongs_elsewhere
    else:
        ran_on = stop.span.line > stop.head.line or stop.span.text == "{"
    return ran_on and _unclosed(stop.span.source.text, stop.bracket) > 0


def _spare_line(stop: Stop) -> slice | None:
    text = stop.span.source.text
    start, end = stop.span.start - stop.span.column + 1, (text + "\n").find("\n", stop.span.start)
    line = text[start:end]
    is_whole = stop.head.start >= start and not _unclosed(line, "{") and _unclosed(line, "([") <= 0
    return slice(start, end) if is_whole and not _CONTINUATION.match(text, end) else None


def _found(span: Span) -> str:
    if span.text in ("", "\n"):
        return "the end of the line" if span.text else "the end of the file"
    return f"`{span.text}`" if span.text[0].isprintable() else f"U+{ord(span.text[0]):04X}"


def _expected(accepted: set[str], stop: Stop) -> str:
    if "NUMBER" in accepted and "(" in stop.words:
        return "an expression"
    words = stop.words - {*OPERATORS, "(", "["} if stop.after_value else stop.words
    options = ["an operator"] * stop.after_value + [f"`{word}`" for word in sorted(words)]
    options += [text for name, text in _DESCRIBED.items() if name in accepted]
    return " or ".join(filter(None, (", ".join(options[:-1]), *options[-1:])))
