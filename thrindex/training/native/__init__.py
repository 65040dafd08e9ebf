"""The forward and backward passes of a network, as calls of the kernels in `codegen.gradients`."""
