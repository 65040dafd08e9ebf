"""Check that IR is well formed. The passes and native code trust every index and size that passes here.

It runs after each pass, and on everything read from an artifact.
"""

from thrindex.ir.verify.design import verify_design
from thrindex.ir.verify.halves import verify_halves
from thrindex.ir.verify.network import verify_network

__all__ = ["verify_design", "verify_halves", "verify_network"]
