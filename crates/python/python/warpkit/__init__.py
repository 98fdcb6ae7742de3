"""GPU top-k, sort, scan and token sampling on PyTorch, CuPy and JAX arrays.

Arrays go in through DLPack with no copy, and results are arrays of the same library. `warpkit.torch` has the same
calls as PyTorch operators. Without a GPU, call `use_simulator()` first.
"""

from warpkit._moe import Aligned, Routes, combine_rows, gather_rows, moe_align, moe_route
from warpkit._native import use_simulator
from warpkit._order import Selection, argsort, kthvalue, searchsorted, sort, topk
from warpkit._reductions import argmax, cumsum, log_softmax, logsumexp, softmax, sum
from warpkit._sampler import Sampler, Verified
from warpkit._sparse_attention import topk_indices

__all__ = [
    "Aligned",
    "Routes",
    "Sampler",
    "Selection",
    "Verified",
    "argmax",
    "argsort",
    "combine_rows",
    "cumsum",
    "gather_rows",
    "kthvalue",
    "log_softmax",
    "logsumexp",
    "moe_align",
    "moe_route",
    "searchsorted",
    "softmax",
    "sort",
    "sum",
    "topk",
    "topk_indices",
    "use_simulator",
]
