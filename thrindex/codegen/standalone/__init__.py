"""Machine code that runs without Python: the JIT's own module, with its constants and C's entry points.

`build` does the whole job. `interface` is the one description of the functions, from which both their code
and their C header are made.
"""
