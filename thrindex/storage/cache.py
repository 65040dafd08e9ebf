"""The per-user cache of machine code and parser tables.

It only ever saves time: an entry that is missing, damaged or unwritable is made again. What it holds gets
executed, so a folder or an entry that another user could write to is not used.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from thrindex.diagnostics import Error
from thrindex.storage.files import writing

MOST_BYTES = 256 << 20
_LEAST_ENTRY_BYTES = 64 << 10
"""What even a small entry counts as, so that their number is bounded too."""
_ABANDONED_SECONDS = 3600
_OWN_NAME = re.compile(r"[0-9a-f]{64}|\.[0-9a-f]{16}\.partial")
_DIGEST_BYTES = 32


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns; `key` must name everything that it depends on."""
    folder = _private_folder()
    if folder is None:
        return make()
    name = hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError), (folder / name).open("rb") as stored:
        digest, content = stored.read(_DIGEST_BYTES), stored.read()
        if _is_private(os.fstat(stored.fileno())) and digest == _digest(name, content):
            with suppress(OSError):
                os.utime(folder / name)
            return content
    content = make()
    with suppress(OSError):
        _prune(folder, MOST_BYTES - max(len(content), _LEAST_ENTRY_BYTES))
    with suppress(Error), writing(folder / name, private=True) as file:
        file.write(_digest(name, content) + content)
    return content


@cache
def fingerprint(*packages: str) -> str:
    """A digest of the source of some sub-packages, so that editing the compiler retires its entries."""
    root = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _prune(folder: Path, room: int) -> None:
    """Remove the entries used longest ago, and what killed writers left. Other files are not ours."""
    found = []
    for name in filter(_OWN_NAME.fullmatch, os.listdir(folder)):
        with suppress(OSError):  # Another process may be pruning too.
            status = os.stat(os.path.join(folder, name))
            found.append((status.st_mtime, max(status.st_size, _LEAST_ENTRY_BYTES), name))
    for used, size, name in sorted(found, reverse=True):
        is_partial = name.startswith(".")
        room -= 0 if is_partial else size
        if time.time() - used > _ABANDONED_SECONDS if is_partial else room < 0:
            with suppress(OSError):
                (folder / name).unlink()


def _is_private(status: os.stat_result) -> bool:
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def _private_folder() -> Path | None:
    try:
        base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(os.environ.get("THRINDEX_CACHE") or Path(base, "thrindex"))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder if _is_private(folder.stat()) else None
    except (OSError, RuntimeError):
        return None
