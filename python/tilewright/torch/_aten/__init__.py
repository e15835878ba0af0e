"""Translates the graph that `torch.export` gives into a network file.

`walk` goes through the graph, and finds each ATen operator in `table`, which the modules below fill. They
build `values`, which `writer` prints and `evaluation` runs. tests/python/test_freeze_operators.py holds
every entry of the table to PyTorch.
"""

from tilewright.torch._aten import (  # noqa: F401
    attention,
    chance,
    comparisons,
    divisions,
    elementwise,
    grids,
    indexing,
    losses,
    moves,
    products,
    recurrent,
    reductions,
    resizes,
    scatters,
    selections,
    series,
    spectra,
    windows,
)
