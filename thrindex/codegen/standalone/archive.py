"""A static library of one object. Linkers need its index of symbols, and the user may have no `ar` for it."""

import struct
from collections.abc import Sequence

_MAGIC, _HEADER_BYTES = b"!<arch>\n", 60


def static_library(content: bytes, symbols: Sequence[str], object_format: str) -> bytes:
    if object_format == "MachO":
        return _indexed_for_apple(content, sorted(f"_{symbol}" for symbol in symbols))
    names = _strings(symbols, 2)
    start = len(_MAGIC) + _HEADER_BYTES + 4 * (1 + len(symbols)) + len(names)
    index = struct.pack(f">{1 + len(symbols)}I", len(symbols), *[start] * len(symbols)) + names
    return _MAGIC + _member("/", index) + _member("model.o/", content)


def _indexed_for_apple(content: bytes, symbols: Sequence[str]) -> bytes:
    """Each member's name comes after its header, padded so that its content is aligned to 8."""
    title, names = b"__.SYMDEF SORTED".ljust(20, b"\0"), _strings(symbols, 8)
    start = len(_MAGIC) + _HEADER_BYTES + len(title) + 8 * (1 + len(symbols)) + len(names)
    pairs = [number for place in range(len(symbols)) for number in (len(_strings(symbols[:place], 1)), start)]
    index = struct.pack(f"<{2 + len(pairs)}I", 4 * len(pairs), *pairs, len(names)) + names
    member = b"model.o".ljust(12, b"\0") + content + bytes(-len(content) % 8)
    return _MAGIC + _member("#1/20", title + index) + _member("#1/12", member)


def _strings(names: Sequence[str], multiple: int) -> bytes:
    joined = "".join(f"{name}\0" for name in names).encode()
    return joined + bytes(-len(joined) % multiple)


def _member(name: str, content: bytes) -> bytes:
    header = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)
