"""Moving values between the lanes of vectors."""

from thrindex.codegen.emit.function import lanes_of
from thrindex.numerics.term import Term


def compressed(values: Term, chosen: Term) -> Term:
    """The chosen lanes, packed together from the first. The rest are 0."""
    return lanes_of(values).intrinsic("experimental.vector.compress", values, chosen.raw, values.like(0).raw)


def joined(parts: list[Term]) -> Term:
    """A power of two of vectors, end to end."""
    while len(parts) > 1:
        half = lanes_of(parts[0])
        whole = half.function.lanes(2 * half.count)
        parts = [
            whole.shuffle(a, b, range(whole.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def transposed(rows: list[Term]) -> list[Term]:
    """Interleaving the first half of the rows with the second, log2(n) times, transposes a square."""
    size, machine = len(rows), lanes_of(rows[0])
    low = [lane // 2 + lane % 2 * size for lane in range(size)]
    high = [pick + size // 2 for pick in low]
    for _ in range(size.bit_length() - 1):
        pairs = zip(rows[: size // 2], rows[size // 2 :], strict=True)
        rows = [machine.shuffle(a, b, picks) for a, b in pairs for picks in (low, high)]
    return rows
