"""One layout for source text. Only spaces, line ends and separators change."""

from thrindex import limits
from thrindex.diagnostics import Source, size_text
from thrindex.syntax.formatting.align import align
from thrindex.syntax.formatting.brackets import nest
from thrindex.syntax.formatting.lines import lay_out
from thrindex.syntax.formatting.wrap import wrap


def format_source(source: Source) -> str:
    """Raises `Error` if the source does not parse.

    Wrapping only adds line breaks that an author could have written, and goes on until it adds none. So
    its result is laid out the same way when it is read again.
    """
    file = nest(source)
    lines = lay_out(file)
    while sum(map(wrap, lines)):
        lines = lay_out(file)
    text = "".join(f"{line}\n" for line in align(lines))
    if len(text.encode(errors="replace")) > limits.SOURCE_BYTES:
        fix = "keep large arrays in .npy files and `load` them"
        limit = size_text(limits.SOURCE_BYTES)
        raise limits.beyond(f"`{source.name}` would be too large once formatted", limit, fix=fix)
    return text
