"""Opening files so that a failure is a diagnostic and never leaves half a file."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from thrindex.diagnostics import Code, Error, Span, did_you_mean, error


def shipped(folder: str) -> Path:
    """`grammar` or `stdlib`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


@contextmanager
def reading(path: Path, span: Span | None = None) -> Iterator[BinaryIO]:
    """Open a file; `span` is where a source asks for it."""
    try:
        file = path.open("rb")
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise _not_found(path, span) from None
    except OSError as fault:
        raise error(Code.UNREADABLE, f"cannot read `{path}`", span, cause=_reason(fault)) from None
    with file:
        yield file


@contextmanager
def writing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path` and rename into place, so that it holds the old contents or all of the new.

    Other users can neither read nor change a `private` file, whatever the umask.
    """
    try:
        if path.exists() and not path.is_file():  # Renaming would replace a device or a pipe.
            with path.open("wb") as file:
                yield file
            return
        final = Path(os.path.realpath(path))
        partial = final.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            mode = 0o600 if private else 0o666
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                if final.exists() and not private:
                    partial.chmod(stat.S_IMODE(final.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(final)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as fault:
        raise error(Code.UNWRITABLE, f"cannot write `{path}`", cause=_reason(fault)) from None


@contextmanager
def in_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        fix = "make room, or set `TMPDIR` to a folder that has some"
        raise error(Code.UNWRITABLE, "cannot write a temporary file", cause=_reason(fault), fix=fix) from None


def refuse_overwriting(output: Path, read: Iterable[Path]) -> None:
    if output.is_file() and any(path.is_file() and output.samefile(path) for path in read):
        raise error(
            Code.UNWRITABLE,
            f"writing `{output}` would destroy a file that was read",
            fix="choose another name for the output",
        )


def _not_found(path: Path, span: Span | None) -> Error:
    try:
        beside = [name for name in os.listdir(path.parent) if Path(name).suffix == path.suffix]
    except (OSError, ValueError):
        beside = []
    advice = "paths in a source are relative to that source's folder" if span else "check the path"
    fix = did_you_mean(path.name, beside, advice)
    return error(Code.FILE_NOT_FOUND, f"file not found: `{path}`", span, "no such file", fix=fix)


def _reason(fault: OSError) -> str:
    return (fault.strerror or str(fault)).lower()
