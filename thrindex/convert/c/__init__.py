"""A model as a C library: machine code, a header, a manifest and an example program."""

from thrindex.convert.c.writer import write_c

__all__ = ["write_c"]
