"""The tokens of a source as the parser sees them, where a word is a keyword only if it can be one."""

from typing import NamedTuple

from lark import UnexpectedInput

from thrindex.diagnostics import Report, Source
from thrindex.syntax.actions import Reading, reading
from thrindex.syntax.parse import lalr_parser, parse

_KINDS = {"NAME": "name", "NUMBER": "number", "STRING": "string", "_NEWLINE": "newline"}


class Token(NamedTuple):
    kind: str
    """`name`, `number`, `string`, `keyword`, `symbol`, or `newline` for a line end that separates items."""
    text: str
    start: int


def tokens(source: Source) -> list[Token]:
    """Only spaces, line ends and comments lie between them. Raises `Error` if the source does not parse."""
    report = Report()
    entered = reading.set(Reading(source, report))
    try:
        parser = lalr_parser().parse_interactive(source.text)
        found = [
            Token(
                _KINDS.get(each.type) or ("keyword" if each.isalpha() else "symbol"),
                str(each),
                each.start_pos or 0,
            )
            for each in parser.iter_parse()
        ]
        parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedInput:
        parse(source)  # For its messages.
        raise
    finally:
        reading.reset(entered)
    report.stop_on_errors()
    return found
