"""The kernels of training. Their sizes are arguments, so only a neuron's step is compiled for each model.

A few samples go through together. A *frame* matrix has a row for each step and sample, in that order, and a
column for each neuron, so a delay moves by whole rows. Its transpose has a *line* for each neuron.
Unlike a run, these kernels may fuse a multiplication with an addition.
"""
