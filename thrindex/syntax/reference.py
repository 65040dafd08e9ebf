"""Write the library reference from the library's own doc comments and declarations.

python -m thrindex.syntax.reference > docs/stdlib.md
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from thrindex.diagnostics import Span
from thrindex.storage.files import shipped
from thrindex.syntax import tree
from thrindex.syntax.parse import parse, read_source

_Entry = tree.Neuron | tree.Function | tree.Target
_HEAD = """\
<!-- Generated from stdlib/*.thr by `python -m thrindex.syntax.reference > docs/stdlib.md`. -->

# The standard library

Every entry is ordinary `.thr` source in [`stdlib/`](../stdlib): to change one, copy it into your own file.
Import it with `use std.neurons: LIF`. A layer's arguments set parameters and initial states, as one value or
one per neuron. A port takes impulses, and a held port takes a level that lasts through the step. Where a
neuron has several ports, a connection names one: `connect a -> b.exc`. A failed requirement is error E0101.
"""


def reference(folder: Path) -> str:
    """Markdown for every declaration that has a doc comment, in the `.thr` files of a folder."""
    modules = {
        f"std.{path.stem}": [
            each for each in parse(read_source(path)) if isinstance(each, _Entry) and doc_comment(each.name)
        ]
        for path in sorted(folder.glob("*.thr"))
    }
    index = [
        (f"`{module}`", ", ".join(f"[{each.name.text}](#{each.name.text.lower()})" for each in entries))
        for module, entries in modules.items()
    ]
    sections = [_HEAD, _table(("Module", "Declares"), index)]
    for module, entries in modules.items():
        sections.append(f"## {module}\n")
        for entry in entries:
            sections += [f"### {entry.name.text}\n", doc_comment(entry.name), *_details(entry)]
    return "\n".join(section for section in sections if section)


def doc_comment(name: tree.Name) -> str:
    """The `##` lines directly above the line that declares a name."""
    above = name.span.source.text[: name.span.start].split("\n")[:-1]
    lines = list(takewhile(lambda line: line.startswith("##"), map(str.lstrip, reversed(above))))
    return "".join(line[2:].removeprefix(" ") + "\n" for line in reversed(lines))


def _details(entry: _Entry) -> Iterator[str]:
    match entry:
        case tree.Neuron(_, parameters, items):
            yield _table(("Name", "Kind", "Default", "Meaning"), [*_members([*parameters, *items])])
            requirements = [item for item in items if isinstance(item, tree.Require)]
            yield _table(
                ("Requires", "Reason"), [(_code(each.condition.span), each.reason) for each in requirements]
            )
        case tree.Function(name, _, body):
            yield f"{_code(name.span.to(body.span))}\n"
        case tree.Target(_, settings):
            rows = [(_code(name.span), _code(value.span), remark(name)) for name, value in settings]
            yield _table(("Key", "Value", "Meaning"), rows)


def _members(items: Sequence[tree.Parameter | tree.NeuronItem]) -> Iterator[tuple[str, ...]]:
    for item in items:
        if isinstance(item, tree.Port):
            kind, default = "held port" if item.held else "port", ""
        elif isinstance(item, tree.Parameter | tree.State):
            kind = "state" if isinstance(item, tree.State) else "parameter"
            default = _code(item.default.span) if item.default else ""
        else:
            continue
        if isinstance(item.annotation, tree.Number):
            kind += f": {_code(item.annotation.span)}"
        elif item.annotation:
            kind += ": " + " or ".join(_code(name.span) for name in item.annotation)
        yield _code(item.name.span), kind, default, remark(item.name)


def remark(name: tree.Name) -> str:
    """The comment at the end of the line that declares a name."""
    return name.span.source.text[name.span.end :].partition("\n")[0].partition("#")[2].strip()


def _code(span: Span) -> str:
    return f"`{' '.join(span.text.split())}`"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without the columns that are empty, and nothing at all if there are no rows."""
    if not rows:
        return ""
    used = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    return "".join(
        "| " + " | ".join(row[column].replace("|", r"\|") for column in used) + " |\n"
        for row in (headings, ["---"] * len(headings), *rows)
    )


if __name__ == "__main__":
    sys.stdout.write(reference(shipped("stdlib")))
