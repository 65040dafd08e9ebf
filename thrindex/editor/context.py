"""Where a cursor stands, from the text before it alone, since what is being typed seldom parses."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from thrindex.editor.fragments import DECLARATION, ITEM, code_of
from thrindex.syntax.mistakes import CLOSERS

_UNFINISHED = re.compile(r"([-+*/%^<>=]|\b(and|or|then|else))\s*\Z")


@dataclass
class Frame:
    """The file, or an open bracket."""

    bracket: str
    start: int
    text: str = ""
    """Of the item or argument being written in it. The insides of closed brackets are left out."""

    @property
    def words(self) -> list[str]:
        return re.findall(r"\w+", self.text)


class Context(NamedTuple):
    code: str
    """The whole text, without comments and the insides of strings."""
    frames: list[Frame]
    """The outermost first. The text of each but the last is what its next one's bracket belongs to."""

    def inside(self, frame: Frame) -> str:
        """All that a bracket holds, after the cursor too, but for what further brackets hold."""
        depth, kept = 0, []
        for part in re.finditer(r"[][(){}]|[^][(){}]+", self.code[frame.start :]):
            depth += (part[0] in CLOSERS) - (part[0] in CLOSERS.values())
            if depth < 0:
                break
            kept += [part[0]] * (depth == 0)
        text = "".join(kept)
        following = ITEM["model"].search(text)
        return text[: following.start()] if following and frame is not self.frames[1] else text


def context_at(text: str, offset: int) -> Context:
    code = code_of(text)
    starts = [found for found in DECLARATION.finditer(code) if found.start() < offset]
    start = starts[-1].start() if starts else 0
    item = ITEM.get(starts[-1][1] if starts else "")
    frames = [Frame("", start)]
    for part in re.compile(r"[][(){},\n]|[^][(){},\n]+").finditer(code, start, offset):
        token, frame = part[0], frames[-1]
        if token in CLOSERS:
            frames.append(Frame(token, part.end()))
        elif token in CLOSERS.values():
            if token in [CLOSERS[each.bracket] for each in frames[1:]]:
                while CLOSERS[(closed := frames.pop().bracket)] != token:
                    pass
                frames[-1].text += closed + token
        elif token == "\n" and item and (found := item.match(code, part.end())) and found[1] != "let":
            del frames[2:]  # Whatever the lines above left open, this one starts an item.
            frames[-1].text = ""
        elif (token == "," and frame.bracket) or (
            token == "\n" and frame.bracket in ("", "{") and not _UNFINISHED.search(frame.text)
        ):
            frame.text = ""
        else:
            frame.text += token
    return Context(code, frames)
