"""The files of one compilation, and what each can name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path

from thrindex import limits
from thrindex.check.arguments import not_one_of
from thrindex.check.scope import by_name
from thrindex.check.values import Typing
from thrindex.data.arrays import read_tensor
from thrindex.diagnostics import Edit, Error, Fix, Report, Source, Span, did_you_mean, nearest
from thrindex.numerics.arrays import Array
from thrindex.storage.files import shipped
from thrindex.syntax import tree
from thrindex.syntax.parse import parse, read_source

Declared = tree.Function | tree.Neuron | tree.Target


@dataclass
class Module:
    folder: Path
    declarations: tuple[tree.Declaration, ...]
    own: dict[str, Declared]
    visible: dict[str, Declared | None] = field(default_factory=dict)
    """Its own declarations and those that it imports; None where the import failed."""

    def find(self, name: str) -> Declared | None:
        if name in self.visible and self.visible[name] is None:
            raise Error()
        return self.visible.get(name)


class Program:
    """What the whole compilation shares. An editor has its own ways to read, parse and evaluate."""

    def __init__(self) -> None:
        self.report = Report()
        self.tensors: list[Array] = []
        self.loaded: dict[tuple[Path, str | None], int] = {}
        self.sites = count()
        """Numbers the places that draw at compile time."""
        self.depth = 0
        self.expanded = 0
        self._modules: dict[Source, Module] = {}
        self._files: dict[Path, Module | None] = {}

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self._files, *(path for path, _ in self.loaded))

    def read(self, path: Path, span: Span, name: str) -> Source:
        return read_source(path, span)._replace(name=name)

    def parse(self, source: Source) -> tuple[tree.Declaration, ...]:
        return parse(source)

    def read_tensor(self, path: Path, key: str | None, span: Span) -> Array:
        return read_tensor(path, key, span)

    def typing(self, in_neuron: bool) -> Typing:
        return Typing(in_neuron, self.tensors)

    def module_of(self, source: Source) -> Module:
        """Definitions from the command line count as part of the first file."""
        return self._modules.get(source) or next(iter(self._modules.values()))

    def add(self, source: Source, path: Path, depth: int = 0) -> Module:
        declarations = self.parse(source)
        declared = [(each.name, each) for each in declarations if isinstance(each, Declared)]
        module = Module(path.parent, declarations, by_name(declared, self.report))
        self._modules[source] = self._files[path.resolve()] = module
        imported: list[tuple[tree.Name, Declared | None]] = []
        for use in (each for each in declarations if isinstance(each, tree.Use)):
            origin = None
            with self.report.recover():
                origin = self._import(use, module.folder, depth)
            for name in use.names:
                if origin and name.text not in origin.own:
                    dotted = ".".join(part.text for part in use.path)
                    self.report.add(not_one_of(name, f"`{dotted}` does not declare", origin.own))
                imported.append((name, origin.own.get(name.text) if origin else None))
        module.visible = by_name(imported + [(each.name, each) for each in module.own.values()], self.report)
        return module

    def suggest(self, name: tree.Name, kind: type[Declared], built_in: Iterable[str], otherwise: str) -> str:
        """The fix for an unknown neuron or function: an import, or another spelling."""
        visible = self.module_of(name.span.source).visible
        near = [*built_in, *(text for text, each in visible.items() if isinstance(each, kind))]
        homes = {each.name.text: home for home, each in standard_library() if isinstance(each, kind)}
        if name.text not in homes and (fix := did_you_mean(name.text, near)):
            return fix
        for meant in nearest(name.text, homes):
            use = f"use {homes[meant]}: {meant}"
            advice = f"add `{use}` at the top of the file"
            if meant == name.text:
                return Fix(advice, Edit(line=use))
            return Fix(f"did you mean `{meant}`? If so, {advice}", Edit(name.text, meant, use))
        return otherwise

    def _import(self, use: tree.Use, folder: Path, depth: int) -> Module | None:
        parts = [part.text for part in use.path]
        span = use.path[0].span.to(use.path[-1].span)
        is_standard = parts[0] == "std"
        path = module_path(parts, folder)
        known = sorted(f"std.{each.stem}" for each in shipped("stdlib").glob("*.thr"))
        if is_standard and ".".join(parts) not in known:
            raise not_one_of(tree.Name(".".join(parts), span), "the standard library has no module", known)
        if depth >= limits.NESTING:
            raise limits.beyond("imports nest too deeply", f"{limits.NESTING} levels", span)
        if path.resolve() not in self._files:
            self._files[path.resolve()] = None
            name = "/".join(parts) + ".thr" if is_standard else str(path)
            self.add(self.read(path, span, name), path, depth + 1)
        return self._files[path.resolve()]


def module_path(parts: Sequence[str], folder: Path) -> Path:
    """The file that a `use` in this folder names."""
    path = shipped("stdlib").joinpath(*parts[1:]) if parts[0] == "std" else folder.joinpath(*parts)
    return path.with_suffix(".thr")


@cache
def standard_library() -> list[tuple[str, Declared]]:
    """All that it declares, each with its module."""
    return [
        (f"std.{path.stem}", each)
        for path in sorted(shipped("stdlib").glob("*.thr"))
        for each in parse(read_source(path))
        if isinstance(each, Declared)
    ]
