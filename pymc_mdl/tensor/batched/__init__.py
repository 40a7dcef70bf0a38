"""Evaluates PyTensor graphs with NumPy on whole batches, with next to no compilation.

Compiling is the main cost of a small model, and PyTensor's NumPy linker loops in Python over a
batch for every Op that it cannot vectorise, ``scan`` among them. Here every tensor instead
carries two trailing axes, (direction, point), each of length one where it does not vary. Ops keep
their own axis numbers, and NumPy's inner loops run along the long axis of points.
"""

from pymc_mdl.tensor.batched import indexing, inner_graphs, linear_algebra, scalar_loops  # noqa: F401
from pymc_mdl.tensor.batched.axes import RandomStream, batch, lift, unbatch
from pymc_mdl.tensor.batched.program import Function, Program, evaluate

__all__ = ["Function", "Program", "RandomStream", "batch", "evaluate", "lift", "unbatch"]
