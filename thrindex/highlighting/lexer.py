"""The Pygments lexer. An entry point makes it known to documentation tools as `thr`."""

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

_TOKENS = {
    "doc": Comment.Special,
    "comment": Comment.Single,
    "string": String.Double,
    "number": Number,
    "unit": Number.Unit,
    "declaration": Keyword.Declaration,
    "keyword": Keyword,
    "constant": Name.Constant,
    "type": Name.Class,
    "function": Name.Function,
    "name": Name,
    "operator": Operator,
    "punctuation": Punctuation,
    None: Whitespace,
}


class ThrLexer(RegexLexer):
    name = "Thrindex"
    aliases: ClassVar = ["thr", "thrindex", "thr-part"]
    filenames: ClassVar = ["*.thr"]

    @classmethod
    def get_tokendefs(cls) -> dict[str, list[tuple[str, Any]]]:
        """Made on first use, since Pygments imports every plug-in when it looks for any lexer."""
        from thrindex.highlighting.rules import grouped, rules

        root = [
            (pattern, bygroups(*map(_TOKENS.get, kinds)))  # type: ignore[no-untyped-call]
            for pattern, kinds in map(grouped, rules())
        ]
        return {"root": [*root, (r"\n|[^\S\n]+", Whitespace), (".", Text)]}
