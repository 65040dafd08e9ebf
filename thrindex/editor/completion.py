"""What can be written at the cursor."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from thrindex.check.expressions import CONSTANTS, MODEL_ONLY
from thrindex.check.layers import INPUTS
from thrindex.check.modules import Declared, module_path, standard_library
from thrindex.diagnostics import Error
from thrindex.editor.context import Frame, context_at
from thrindex.editor.descriptions import comment, signature
from thrindex.editor.diagnostics import added
from thrindex.editor.names import (
    Owner,
    Symbol,
    layers_of,
    members,
    neuron_of,
    options_of,
    symbol_of,
    table,
    values_of,
)
from thrindex.editor.program import OpenProgram
from thrindex.editor.vocabulary import PARAMETERS, WORDS, form, takes_word
from thrindex.syntax import tree
from thrindex.syntax.advice import FORMS
from thrindex.syntax.units import UNIT_NAMES, quantity_of

Item = types.CompletionItem
Kind = types.CompletionItemKind

_KINDS = {
    **dict.fromkeys(("fn", "function"), Kind.Function),
    **dict.fromkeys(("neuron", "target"), Kind.Class),
    **dict.fromkeys(("input", "layer", "output"), Kind.Module),
    **dict.fromkeys(("parameter", "argument", "let", "param"), Kind.Variable),
    "state": Kind.Field,
    "port": Kind.Interface,
    "keyword": Kind.Keyword,
    "value": Kind.Constant,
    "type": Kind.TypeParameter,
}
_USUAL_UNITS = ("ms", "us", "s", "steps", "mV", "V", "Hz", "kHz", "nA", "pA", "nS", "uS", "pF", "nF", "Mohm")
_AFTER_NUMBER = re.compile(
    r"(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?:\s*|\s*[^\W\d]+(?:\^-?\d+)?/)\Z"
)
_AFTER_VALUE = re.compile(r"""(?:[\w)\]"])\s+\Z""")
_BEFORE_VALUE = re.compile(r"\b(require|if|then|else|and|or|not|when|spike|emit|refractory|while)\s+\Z")
_WEIGHT_FILES = (".npy", ".npz", ".safetensors", ".csv", ".tsv", ".txt")


def completions(program: OpenProgram, offset: int) -> list[Item]:
    """The editor filters them by what is typed. They are in the order of their likely use."""
    document = program.document
    line = document.text[document.text.rfind("\n", 0, offset) + 1 : offset]
    rest = re.sub(r'"[^"]*"|(#).*', r"\1", line)
    if "#" in rest.partition('"')[0] or re.search(
        r"\b\d+\.\Z", rest[-200:]
    ):  # A comment, or a decimal point.
        return []
    if '"' in rest:
        typed = line.rpartition('"')[2]
        folder, _, word = typed.rpartition("/")
        items: Iterable[Item] = _files(program.module.folder / folder)
    else:
        word = re.search(r"(?:[^\W\d]\w*)?\Z", line[-200:])[0]  # type: ignore[index]
        items = _Completion(program, offset - len(word)).items()
    unique = {each.label: each for each in reversed(list(items))}
    found = [*reversed(unique.values())]
    for place, each in enumerate(found):
        each.sort_text = f"{place:04}"
        each.text_edit = document.edit(offset - len(word), offset, each.insert_text or each.label)
    return found


def _files(folder: Path) -> Iterator[Item]:
    for name in _listing(folder):
        if os.path.isdir(folder / name):
            yield Item(f"{name}/", kind=Kind.Folder)
        elif name.lower().endswith(_WEIGHT_FILES):
            yield Item(name, kind=Kind.File)


def _listing(folder: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    return []


def _markdown(text: str) -> types.MarkupContent | None:
    return types.MarkupContent(types.MarkupKind.Markdown, text) if text else None


def _words(role: str, words: Iterable[str] | None = None) -> Iterator[Item]:
    for word in WORDS[role] if words is None else words:
        kind = _KINDS.get(role, Kind.EnumMember)
        yield Item(word, kind=kind, detail=form(role, word), documentation=_markdown(WORDS[role][word]))


def _keywords(*words: str) -> Iterator[Item]:
    return (Item(word, kind=Kind.Keyword) for word in words)


def _units() -> Iterator[Item]:
    for unit in (*_USUAL_UNITS, *sorted(filter(str.isascii, UNIT_NAMES))):
        yield Item(unit, kind=Kind.Unit, detail=quantity_of("1", unit).dimension.name)


class _Completion:
    def __init__(self, program: OpenProgram, offset: int) -> None:
        self.program, self.module, self.offset = program, program.module, offset
        self.context = context_at(program.document.text, offset)
        self.frames = self.context.frames
        self.keyword, name, *_ = (*self.frames[0].words, "", "")
        owners = [each for each in self.module.declarations if isinstance(each, Owner)]
        named = [each for each in owners if each.name.text == name and symbol_of(each).kind == self.keyword]
        self.owner = named[0] if named else None
        self.scope = values_of(self.owner) if self.owner else {}
        self.layers = layers_of(self.owner) if isinstance(self.owner, tree.Model) else {}

    def items(self) -> Iterable[Item]:
        frame = self.frames[-1]
        if _AFTER_NUMBER.search(frame.text[-200:]):
            return (*_units(), *self._operators(frame))
        if len(self.frames) == 1:
            return self._in_file(frame)
        outer = self.frames[-2]
        if frame.bracket == "(":
            return self._in_arguments(frame, outer)
        if frame.bracket == "[":
            return self._expression(frame)
        if len(self.frames) > 2:
            return self._in_block(frame, outer)
        if self.keyword == "model":
            return self._in_model(frame)
        return self._in_neuron(frame) if self.keyword == "neuron" else self._settings(frame, "target")

    def _symbols(self, symbols: Iterable[Symbol]) -> Iterator[Item]:
        workspace = self.program.workspace
        for each in symbols:
            yield Item(
                each.name.text,
                kind=_KINDS.get(each.kind, Kind.EnumMember),
                detail=signature(workspace, each),
                documentation=_markdown(comment(workspace, each)),
            )

    def _offered(self, parts: list[str]) -> list[Symbol]:
        """What a module declares."""
        with suppress(Error):
            document = self.program.workspace.read(module_path(parts, self.module.folder))
            return [symbol_of(each) for each in document.declarations if isinstance(each, Declared)]
        return []

    def _declared(self, kind: str) -> Iterator[Item]:
        """Those in sight, and then those of the standard library, each with its import."""
        visible = (symbol_of(each) for each in self.module.visible.values() if each)
        yield from self._symbols(table(visible, kind).values())
        for module in dict.fromkeys(home for home, _ in standard_library()):
            for item in self._symbols(table(self._offered(module.split(".")), kind).values()):
                if item.label not in self.module.visible and item.documentation:
                    item.additional_text_edits = [added(self.program.document, f"use {module}: {item.label}")]
                    item.label_details = types.CompletionItemLabelDetails(description=module)
                    yield item

    def _keys(self, frame: Frame, items: Iterable[Item]) -> Iterator[Item]:
        """Those that are not given yet."""
        given = set(re.findall(r"(?:^|[,\n])\s*(\w+)\s*=(?!=)", self.context.inside(frame)))
        for item in items:
            if item.label not in given:
                item.kind, item.insert_text = Kind.Property, f"{item.label} = "
                yield item

    def _in_file(self, frame: Frame) -> Iterable[Item]:
        if use := re.fullmatch(r"\s*use\s+((?:\w+\.)*)(?:(\w+)\s*:(.*))?", frame.text):
            parts = use[1].split(".")[:-1]
            if use[2]:
                taken = re.findall(r"\w+", use[3])
                return self._symbols(
                    each for each in self._offered([*parts, use[2]]) if each.name.text not in taken
                )
            folder = module_path([*parts, "_"], self.module.folder).parent
            paths = [
                folder / name for name in _listing(folder) if folder / name != self.program.document.path
            ]
            names = [each.stem for each in paths if each.suffix == ".thr" or any(each.glob("*.thr"))]
            return (
                Item(each, kind=Kind.Module) for each in ["std"] * (not parts) + names if each.isidentifier()
            )
        if self.keyword == "fn" and "=" in frame.text:
            return self._expression(frame)
        return () if frame.text.strip() else _words("keyword", FORMS["file"])

    def _in_model(self, frame: Frame) -> Iterable[Item]:
        text = frame.text
        if not text.strip():
            return (*_words("keyword", FORMS["model"]), *self._keys(frame, _words("model")))
        if re.fullmatch(r"\s*(layer|output)\s+\w+\s*:\s*", text):
            return (*self._declared("neuron"), *_words("neuron"))
        if re.fullmatch(r"\s*input\s+\w+\s*:\s*", text):
            return _words("kind")
        if re.fullmatch(r"\s*decode\s+", text):
            return _words("decode")
        if re.fullmatch(r"\s*connect\s+", text):
            return self._symbols(self.layers.values())
        if re.fullmatch(r"\s*connect\s.*->\s*", text, re.DOTALL):
            return self._symbols(table(self.layers.values(), "layer", "output").values())
        if end := re.search(r"->\s*(\w+)\s*(\[\])?\s*\.\s*\Z", text):
            neuron = neuron_of(self.layers.get(end[1]), self.module)
            return self._symbols(table(members(neuron), "port").values() if neuron else ())
        if frame.words[:1] == ["require"] or ("=" in text and frame.words[:1] in (["let"], ["param"])):
            return self._expression(frame)
        return self._settings(frame, "model")

    def _in_neuron(self, frame: Frame) -> Iterable[Item]:
        text = frame.text
        if not text.strip():
            return _words("keyword", FORMS["neuron"])
        if re.fullmatch(r"\s*dynamics\s+", text):
            return _words("method")
        if re.fullmatch(r"\s*(held\s+port|port|state)\s+\w+\s*:\s*", text):
            return _words("type")
        for before, word in ((r"\s*held\s+", "port"), (r".*\bunless\s+", "refractory")):
            if re.fullmatch(before, text):
                return _words("keyword", [word])
        if "=" in text or frame.words[:1] in (["require"], ["spike"], ["emit"], ["refractory"]):
            following = {"spike": "when", "refractory": "while"}.get(text.strip())
            return (*_keywords(*filter(None, [following])), *self._expression(frame))
        return ()

    def _in_block(self, frame: Frame, outer: Frame) -> Iterable[Item]:
        keyword = next(iter(outer.words), "")
        if self.keyword == "model":
            if keyword == "input" and outer.words[-1] in INPUTS and not frame.text.strip():
                return self._keys(frame, _words("input", INPUTS[outer.words[-1]]))
            return self._settings(frame, keyword) if keyword in ("connect", "input", "train") else ()
        if not frame.text.strip():
            states = self._symbols(table(self.scope.values(), "state").values())
            return (*states, *_words("keyword", ["let"] * (keyword != "dynamics")))
        return self._expression(frame) if "=" in frame.text else ()

    def _settings(self, frame: Frame, role: str) -> Iterable[Item]:
        if not frame.text.strip():
            return self._keys(frame, _words(role))
        if not (key := re.match(r"\s*(\w+)\s*=", frame.text)):
            return ()
        return _words(key[1]) if takes_word(role, key[1]) else self._expression(frame)

    def _in_arguments(self, frame: Frame, outer: Frame) -> Iterable[Item]:
        is_new = not frame.text.strip()
        if re.fullmatch(r"\s*(neuron|fn)\s+\w+\s*", outer.text) and len(self.frames) == 2:
            if re.fullmatch(r"\s*\w+\s*:\s*", frame.text):
                return _words("type")
            options = [Item(each, kind=Kind.EnumMember) for each in re.findall(r"[:|]\s*(\w+)", frame.text)]
            return (*options * ("|" in frame.text), *self._expression(frame)) if "=" in frame.text else ()
        if layer := re.fullmatch(r"\s*(?:layer|output)\s+\w+\s*:\s*(\w+)\s*\[\]\s*", outer.text):
            neuron = self.module.visible.get(layer[1])
            slots = table(members(neuron), "parameter", "state") if isinstance(neuron, tree.Neuron) else {}
            if is_new:
                return self._keys(frame, self._symbols(slots.values()))
            options = list(self._symbols(options_of(slots.get(next(iter(frame.words), ""))).values()))
            return options or self._expression(frame)
        names: Iterable[str] = ()
        if is_new and (call := re.search(r"(?:(\w+)\s*=\s*)?(\w+)\s*\Z", outer.text[-200:])):
            function = self.module.visible.get(call[2])
            names = PARAMETERS.get(call[1], PARAMETERS["function"]).get(call[2], ())
            names = values_of(function) if isinstance(function, tree.Function) else names
        return (*self._keys(frame, (Item(name) for name in names if len(name) > 1)), *self._expression(frame))

    def _operators(self, frame: Frame) -> Iterator[Item]:
        """The words that can follow a value."""
        words = frame.words
        yield from _keywords(*["then"] * (words.count("if") > words.count("then")))
        yield from _keywords(*["else"] * (words.count("then") > words.count("else")))
        yield from _keywords(*["when"] * (words[:1] == ["spike"] and "when" not in words))
        yield from _keywords(*["unless refractory"] * (words[:1] == ["state"]), "and", "or")

    def _expression(self, frame: Frame) -> Iterator[Item]:
        text, in_neuron = frame.text[-200:], self.keyword == "neuron"
        if _AFTER_VALUE.search(text) and not _BEFORE_VALUE.search(text):
            yield from self._operators(frame)
            return
        if choice := re.search(r"(\w+)\s*(?:[=!]?=|:[\w\s|]*=)\s*\Z", text):
            yield from self._symbols(options_of(self.scope.get(choice[1])).values())
        if in_neuron and len(self.frames) > 2:
            above = self.context.code[self.frames[2].start : self.offset]
            yield from (Item(name, kind=Kind.Variable) for name in re.findall(r"\blet\s+(\w+)\s*=", above))
        if self.keyword == "fn":
            head = re.match(r"[^(]*\(([^)]*)", self.context.code[self.frames[0].start : self.offset])
            yield from (
                Item(name, kind=Kind.Variable) for name in re.findall(r"\w+", head[1] if head else "")
            )
        yield from self._symbols(self.scope.values())
        yield from _words("value", None if in_neuron else CONSTANTS)
        yield from _words("model", ["T"] * (self.keyword == "model"))
        elsewhere = MODEL_ONLY if in_neuron else ("poisson",) * (self.keyword != "fn")
        yield from _words("function", (each for each in WORDS["function"] if each not in elsewhere))
        yield from self._declared("fn")
        yield from _keywords("if", "not")
