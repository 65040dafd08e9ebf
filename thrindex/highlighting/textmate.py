"""The TextMate grammar, which VS Code and many other tools read."""

import json

from thrindex.highlighting.rules import Kind, Rule, grouped, rules

_SCOPES: dict[Kind, str] = {
    "doc": "comment.line.documentation",
    "comment": "comment.line.number-sign",
    "string": "string.quoted.double",
    "number": "constant.numeric",
    "unit": "keyword.other.unit",
    "declaration": "keyword.declaration",
    "keyword": "keyword.control",
    "constant": "constant.language",
    "type": "entity.name.type",
    "function": "entity.name.function",
    "name": "variable.other",
    "operator": "keyword.operator",
    "punctuation": "punctuation",
}


def textmate_grammar(notice: str) -> str:
    grammar = {
        "comment": notice,
        "name": "Thrindex",
        "scopeName": "source.thr",
        "fileTypes": ["thr"],
        "patterns": [*map(_pattern, rules())],
    }
    return json.dumps(grammar, indent=2, ensure_ascii=False) + "\n"


def _pattern(rule: Rule) -> dict[str, object]:
    pattern, kinds = grouped(rule)
    captures = {group: {"name": f"{_SCOPES[kind]}.thr"} for group, kind in enumerate(kinds, 1) if kind}
    return {"match": pattern, "captures": captures}
