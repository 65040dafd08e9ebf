"""The words of the language, and where each is a keyword, as `grammar/thr.lark` has them."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from lark import Lark
from lark.grammar import Rule, Symbol

from thrindex.syntax.parse import grammar_text

_PATTERNS = ("NAME", "MAGNITUDE", "UNIT", "STRING", "COMMENT")


class Vocabulary(NamedTuple):
    patterns: dict[str, str]
    """The regular expressions of `NAME`, `MAGNITUDE`, `UNIT`, `STRING` and `COMMENT`."""
    symbols: frozenset[str]
    openers: dict[str, frozenset[str]]
    """The keywords that start an item, and what may follow each: `NAME`, `NUMBER`, `STRING` or a literal."""
    inner: frozenset[str]
    """The keywords that stand in an expression, or further on in an item."""
    infix: frozenset[str]
    """Those of them that never start an expression."""
    endings: frozenset[tuple[str, str]]
    """The pairs of keywords that end an item."""


@cache
def vocabulary() -> Vocabulary:
    text = grammar_text()
    # Lark keeps only the terminals that a rule uses.
    grammar = Lark(
        f"{text}\nkept: {' '.join(_PATTERNS)}\n", start=["start", "kept"], parser=None, lexer="basic"
    )
    patterns = {each.name: each.pattern.to_regexp() for each in grammar.terminals if each.name in _PATTERNS}
    literals = {each.name: each.pattern.value for each in grammar.terminals if each.pattern.type == "str"}
    keywords = {word for word in literals.values() if word.isalpha()}
    rules: dict[str, list[Rule]] = {}
    for rule in grammar.rules:
        rules.setdefault(rule.origin.name, []).append(rule)

    def first(symbols: Sequence[Symbol], seen: set[str]) -> Iterator[str]:
        for symbol in symbols[:1]:
            if symbol.is_term:
                yield literals.get(symbol.name, symbol.name)
            elif symbol.name not in seen:
                seen.add(symbol.name)
                for rule in rules[symbol.name]:
                    yield from first(rule.expansion, seen)

    prefix = keywords & {word for rule in rules["expression"] for word in first(rule.expansion, set())}
    openers: dict[str, frozenset[str]] = {}
    endings = set()
    for rule in grammar.rules:
        words = [literals.get(symbol.name, "") if symbol.is_term else "" for symbol in rule.expansion]
        if words and words[0] in keywords - prefix:
            openers[words[0]] = openers.get(words[0], frozenset()).union(first(rule.expansion[1:], set()))
        if len(words) > 1 and keywords.issuperset(words[-2:]):
            endings.add((words[-2], words[-1]))
    inner = frozenset(keywords - set(openers))
    symbols = frozenset(literals.values()) - keywords - {"\n"}
    return Vocabulary(patterns, symbols, openers, inner, inner - prefix, frozenset(endings))
