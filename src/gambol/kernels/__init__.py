"""Gradient updates on the CPU, as small Numba kernels that a recorded program calls in turn.

A value is a [features, columns] float32 matrix with a column for each transition, so that loops run along the batch.
Only its first `size` columns mean anything. The rest are padding, which a kernel may read and write, but never sum.
"""
