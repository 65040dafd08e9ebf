"""What to colour, as regular expressions that each look at one line.

The parser reserves a word only where it could be a keyword, so that a layer may be called `input`. These
rules tell the two apart by what stands beside the word.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from thrindex.syntax.vocabulary import vocabulary

Kind = Literal[
    "doc",
    "comment",
    "string",
    "number",
    "unit",
    "declaration",
    "keyword",
    "constant",
    "type",
    "function",
    "name",
    "operator",
    "punctuation",
]
SPACES = r"[ \t]*"
ITEM_START = r"(?:^|(?<=[{,]))"
"""What comes before the spaces that lead up to an item."""


class Rule(NamedTuple):
    parts: tuple[tuple[str, Kind], ...]
    """Patterns without capturing groups. Spaces may stand between them."""
    starts_item: bool = False


def rules() -> list[Rule]:
    """Of those that match at one place, the first applies."""
    words = vocabulary()
    name, magnitude, unit, string, comment = (
        re.sub(r"(?<!\\)\((?!\?)", "(?:", words.patterns[each]).replace("\n", r"\n")
        for each in ("NAME", "MAGNITUDE", "UNIT", "STRING", "COMMENT")
    )
    operand = f"(?!{_any_word(words.infix)})"
    names: list[tuple[str, Kind]] = [(r"[A-Z]\w+", "type"), (rf"{name}(?=\()", "function"), (name, "name")]
    starts = {"NAME": operand + name, "NUMBER": magnitude, "STRING": string}
    starts |= {sign: rf"{re.escape(sign)}(?![ =>])" for sign in "+-"}

    openers: dict[frozenset[str], list[str]] = {}
    for keyword, following in sorted(words.openers.items()):
        openers.setdefault(following, []).append(keyword)
    naming = _any_word(openers.pop(frozenset({"NAME"})))

    found = [Rule(((f"#{comment}", "doc"),)), Rule(((comment, "comment"),)), Rule(((string, "string"),))]
    found += [Rule(((magnitude, "number"), (f"{unit}(?:/{unit})*", "unit"))), Rule(((magnitude, "number"),))]
    found += [Rule(((naming, "declaration"), (operand + pattern, kind))) for pattern, kind in names]
    for following, keywords in openers.items():
        ahead = "|".join(starts.get(each) or _literal(each) for each in sorted(following))
        found.append(Rule(((f"{_any_word(keywords)}(?={SPACES}(?:{ahead}))", "keyword"),), starts_item=True))
    found += [Rule(tuple((_literal(word), "keyword") for word in pair)) for pair in sorted(words.endings)]
    punctuation = words.symbols & {*"()[]{},.:"}
    last: list[tuple[str, Kind]] = [
        (f"{_any_word(words.inner)}(?!{SPACES}[=:])", "keyword"),
        (_any_word(["true", "false"]), "constant"),
        *names,
        (_any_of(words.symbols - punctuation), "operator"),
        (_any_of(punctuation), "punctuation"),
    ]
    return found + [Rule((part,)) for part in last]


def grouped(rule: Rule) -> tuple[str, list[Kind | None]]:
    """One pattern whose groups cover the match, and the kind of each; None for spaces."""
    groups: list[tuple[str, Kind | None]] = [each for part in rule.parts for each in ((SPACES, None), part)]
    groups = groups[not rule.starts_item :]
    return ITEM_START * rule.starts_item + "".join(f"({each})" for each, _ in groups), [
        kind for _, kind in groups
    ]


def _literal(text: str) -> str:
    return re.escape(text) + r"(?!\w)" * text.isalpha()


def _any_word(words: Iterable[str]) -> str:
    return rf"{_any_of(words)}(?!\w)"


def _any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=lambda text: (-len(text), text))))})"
