"""The syntax file for Vim and Neovim."""

import re
from collections.abc import Iterator

from thrindex.highlighting.rules import SPACES, Kind, Rule, rules

_GROUPS: dict[Kind, str] = {
    "doc": "SpecialComment",
    "comment": "Comment",
    "string": "String",
    "number": "Number",
    "unit": "Special",
    "declaration": "Keyword",
    "keyword": "Statement",
    "constant": "Boolean",
    "type": "Type",
    "function": "Function",
    "operator": "Operator",
}
_ITEM_START = r"%(%(^|[{,])\s*)@100<="
_ELEMENT = re.compile(r"\(\?[:!=]|\[(?:\\.|[^\]])*\]|\\.|.")
_CLOSERS = {"(?:": ")", "(?!": ")@!", "(?=": ")@="}
_SPELT = {r"[^\W\d]": r"%(\d@!\k)", r"\w": r"\k"} | {each: f"\\{each}" for each in "<>=%/@&~"}


def vim_syntax(notice: str) -> str:
    lines = [
        f'" {notice}',
        "",
        'if exists("b:current_syntax")',
        "  finish",
        "endif",
        "scriptencoding utf-8",
        "",
    ]
    lines += ["syntax case match", "syntax iskeyword @,48-57,_", "syntax sync maxlines=1", ""]
    lines.append('" Of the patterns that match at one place, Vim takes the last.')
    for number, rule in enumerate(reversed(rules())):
        lines += _commands(number, rule)
    lines.append("")
    lines += [f"highlight default link thr{kind.title()} {group}" for kind, group in _GROUPS.items()]
    return "\n".join([*lines, "", 'let b:current_syntax = "thr"', ""])


def _commands(number: int, rule: Rule) -> Iterator[str]:
    """Each part looks ahead to the rest, and hands over to a group that only it leads to."""
    groups = [f"thr{kind.title()}{f'{number}_{at}' * bool(at)}" for at, (_, kind) in enumerate(rule.parts)]
    for at, (pattern, kind) in enumerate(rule.parts):
        rest = "".join(SPACES + each for each, _ in rule.parts[at + 1 :])
        start = _ITEM_START * (rule.starts_item and not at)
        options = " contained" * bool(at) + (f" nextgroup={groups[at + 1]} skipwhite" if rest else "")
        options += " contains=@Spell" * (kind in ("doc", "comment"))
        spelt = _very_magic(pattern + f"(?={rest})" * bool(rest))
        yield rf"syntax match {groups[at]} /\v{start}{spelt}/{options}"
        if at:
            yield f"highlight default link {groups[at]} thr{kind.title()}"


def _very_magic(pattern: str) -> str:
    """Vim's spelling of as much of Python's regular expressions as the rules use."""
    closers, spelt = [], []
    for element in _ELEMENT.findall(pattern):
        if element in _CLOSERS:
            closers.append(_CLOSERS[element])
            spelt.append("%(")
        else:  # In Vim, a set that names the line end matches it even when negated.
            element = _SPELT.get(element) or element.replace(r"[^\n]", ".").replace(r"\n", "")
            spelt.append(closers.pop() if element == ")" else element)
    return "".join(spelt)
