"""What the one style is."""

from textwrap import dedent

import pytest

from thrindex.diagnostics import Source
from thrindex.syntax.formatting import format_source

A, B = "a" * 50, "b" * 50
CASES = {
    "nothing": ("\n \n", ""),
    "only comments": ("\n\n  #a \n\n\n## b", "#a\n\n## b\n"),
    "use": ("use  std . neurons:LIF,IF,", "use std.neurons: LIF, IF\n"),
    "spaces": (
        "fn f( a,b, )=- a*b[ 1 : , :: -1 ]-(a)^ - 2+g (a,k=5ms)",
        "fn f(a, b) = -a * b[1:, ::-1] - (a)^-2 + g(a, k = 5 ms)\n",
    ),
    "units stay apart from names": (
        "fn f(s) = 2ms ^2 + 2ms /s + 2/s",
        "fn f(s) = 2 ms ^ 2 + 2 ms / s + 2 / s\n",
    ),
    "CRLF": ("fn f() = 1 # a\r\n\r\nfn g() = 2\r\n", "fn f() = 1  # a\n\nfn g() = 2\n"),
    "declarations with blocks stand apart": (
        "use a: b\n## Doc.\ntarget A{\n}\ntarget B{dt=1ms,}\nneuron N{port x,emit(x)}",
        """
        use a: b

        ## Doc.
        target A {}

        target B { dt = 1 ms }

        neuron N {
            port x
            emit (x)
        }
        """,
    ),
    "neighbours line up": (
        "model M {\n\ndt=1ms,T=9 # steps\ninput ear:spikes[2] # two\noutput digit:N[1]\n\n\n"
        "connect ear->digit{weights=1,\ndelay=2}\n\n}",
        """
        model M {
            dt = 1 ms
            T  = 9                   # steps
            input  ear:   spikes[2]  # two
            output digit: N[1]

            connect ear -> digit {
                weights = 1
                delay   = 2
            }
        }
        """,
    ),
    "a reason stays with its requirement": (
        f'neuron N {{ require a, "why", require {A} > 0, "{B}" }}',
        f"""
        neuron N {{
            require a, "why"
            require {A} > 0,
                "{B}"
        }}
        """,
    ),
    "a list is on one line or has a line for each item": (
        "fn f() = g(a, # first\n b, h([1, 2]))",
        """
        fn f() = g(
            a,  # first
            b,
            h([1, 2]),
        )
        """,
    ),
    "tables": (
        "fn f() = g([\n[1,-1],[-10,1]],[1, 0,\n0.5,10])",
        """
        fn f() = g([
            [  1, -1],
            [-10,  1],
        ], [
              1,  0,
            0.5, 10,
        ])
        """,
    ),
    "a line ends after an operator": (
        "fn f() = (a # one\n+ b) *\nc",
        """
        fn f() = (
            a +  # one
            b
        ) *
            c
        """,
    ),
    "a long line breaks at its loosest operator": (
        f"fn f() = 2 * {A} + 3 * {B}",
        f"fn f() = 2 * {A} +\n    3 * {B}\n",
    ),
    "a long call opens": (f"fn f() = g({A}, {B}) / 2", f"fn f() = g(\n    {A},\n    {B},\n) / 2\n"),
    "numbers fill their lines": (
        f"fn f() = [{'100,' * 30}]",
        f"fn f() = [\n   {' 100,' * 21}\n   {' 100,' * 9}\n]\n",
    ),
}


@pytest.mark.parametrize(("written", "expected"), CASES.values(), ids=CASES)
def test_style(written, expected):
    assert format_source(Source("", written)) == dedent(expected).lstrip("\n")
