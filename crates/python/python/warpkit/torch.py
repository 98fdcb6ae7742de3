"""warpkit's calls as PyTorch operators, for `torch.compile`. They are the same but for `out`, which they lack.

Importing this module registers them under `torch.ops.warpkit`.
"""

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch

import warpkit
from warpkit._libraries import check_no_gradient, is_tracing

__all__ = [
    "Sampler",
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
]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def _operator(
    function: Callable[_Parameters, _Result], parameters: str, results: Any = None, mutated: tuple[str, ...] = ()
) -> Callable[_Parameters, _Result]:
    """Registers `function`, whose result is one tensor or else the named tuple `results`, and returns its caller."""
    names = [parameter.partition("=")[0].split()[-1] for parameter in parameters.split(", ")]
    returns = "Tensor" if results is None else f"({', '.join(f'Tensor {field}' for field in results._fields)})"

    # An operator cannot have keyword-only tensors, so the dispatcher passes everything by position.
    def run(*arguments: Any) -> Any:
        outcome: Any = function(**dict(zip(names, arguments, strict=False)))  # type: ignore[call-arg]
        return outcome if results is None else tuple(outcome)

    def trace(*arguments: Any) -> Any:
        # A function with PyTorch's name has the shapes and the types of PyTorch's results.
        if twin := getattr(torch, function.__name__, None):
            outcome = twin(**dict(zip(names, arguments, strict=False)))
            return (
                outcome.new_empty(outcome.shape) if results is None else tuple(it.new_empty(it.shape) for it in outcome)
            )
        token = is_tracing.set(True)
        try:
            return run(*arguments)
        finally:
            is_tracing.reset(token)

    name, schema = f"warpkit::{function.__name__.lstrip('_')}", f"({parameters}) -> {returns}"
    operator = torch.library.custom_op(name, run, mutates_args=mutated, schema=schema)
    operator.register_fake(trace)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            raise TypeError("warpkit.torch's operators take no `out`")
        # Inside the operator gradients are off, so PyTorch would complain only in the backward pass.
        for name, argument in (*zip(names, arguments, strict=False), *keywords.items()):
            if isinstance(argument, torch.Tensor):
                check_no_gradient(name, argument)
        outcome = operator(*arguments, **keywords)
        return outcome if results is None else results(*outcome)

    return call


_SORT = "Tensor input, int dim=-1, bool descending=False, bool stable=False"
_SOFTMAX = "Tensor input, int dim, ScalarType? dtype=None"

topk = _operator(
    warpkit.topk, "Tensor input, int k, int dim=-1, bool largest=True, bool sorted=True", warpkit.Selection
)
kthvalue = _operator(warpkit.kthvalue, "Tensor input, int k, int dim=-1, bool keepdim=False", warpkit.Selection)
sort = _operator(warpkit.sort, _SORT, warpkit.Selection)
argsort = _operator(warpkit.argsort, _SORT)
searchsorted = _operator(
    warpkit.searchsorted, "Tensor sorted_sequence, Tensor input, bool out_int32=False, bool right=False, str? side=None"
)
sum = _operator(warpkit.sum, "Tensor input, int[1]? dim=None, bool keepdim=False, ScalarType? dtype=None")
cumsum = _operator(warpkit.cumsum, "Tensor input, int dim, ScalarType? dtype=None")
argmax = _operator(warpkit.argmax, "Tensor input, int? dim=None, bool keepdim=False")
softmax = _operator(warpkit.softmax, _SOFTMAX)
log_softmax = _operator(warpkit.log_softmax, _SOFTMAX)
logsumexp = _operator(warpkit.logsumexp, "Tensor input, int[1] dim, bool keepdim=False")
topk_indices = _operator(
    warpkit.topk_indices,
    "Tensor input, int k, Tensor? lengths=None, Tensor? starts=None, Tensor? page_table=None, int? page_size=None, "
    "Tensor? table_rows=None",
)
moe_route = _operator(
    warpkit.moe_route,
    'Tensor logits, int k, str scoring="softmax", Tensor? bias=None, int groups=1, int kept_groups=1, '
    "bool group_by_best_two=False, bool renormalize=False, float scale=1.0, Tensor? live_tokens=None",
    warpkit.Routes,
)
moe_align = _operator(
    warpkit.moe_align, "Tensor experts, int num_experts, int block_size, Tensor? expert_map=None", warpkit.Aligned
)
gather_rows = _operator(warpkit.gather_rows, "Tensor input, Tensor indices, int repeats=1")
combine_rows = _operator(warpkit.combine_rows, "Tensor input, Tensor indices, Tensor weights")

# An operator cannot take an object, so it takes a sampler's number.
_samplers: "weakref.WeakValueDictionary[int, Sampler]" = weakref.WeakValueDictionary()
_numbers = itertools.count()


def _sample(state: torch.Tensor, sampler: int, **arguments: Any) -> Any:
    return warpkit.Sampler.sample(_samplers[sampler], **arguments)


def _verify(state: torch.Tensor, sampler: int, **arguments: Any) -> Any:
    return warpkit.Sampler.verify(_samplers[sampler], **arguments)


_STEP = "Tensor(a!) state, int sampler, Tensor logits"
_BATCH = "Tensor? slots=None, Tensor? mask=None"
_sample_operator = _operator(_sample, f"{_STEP}, {_BATCH}", mutated=("state",))
_verify_operator = _operator(
    _verify,
    f"{_STEP}, Tensor drafts, Tensor? lengths=None, Tensor? parents=None, {_BATCH}",
    warpkit.Verified,
    mutated=("state",),
)


class Sampler(warpkit.Sampler):
    """A `warpkit.Sampler` whose `sample` and `verify` are operators. Call its other methods outside compiled code."""

    def __init__(self, num_slots: int, *, like: torch.Tensor, **options: Any) -> None:
        if not isinstance(like, torch.Tensor):
            raise TypeError(f"like must be a tensor, not {type(like).__name__}")
        super().__init__(num_slots, like=like, **options)
        # The operators claim to change this tensor, so that the compiler neither drops, merges nor reorders the steps.
        with torch.inference_mode(False):
            self._state = torch.zeros(1, device=like.device)
        # CUDA graphs take a changed input only if it stays in place.
        torch._dynamo.mark_static_address(self._state)
        self._number = next(_numbers)
        _samplers[self._number] = self

    def sample(self, logits: Any, **options: Any) -> Any:
        """See `warpkit.Sampler.sample`."""
        return _sample_operator(self._state, self._number, logits=logits, **options)

    def verify(self, logits: Any, drafts: Any, **options: Any) -> Any:
        """See `warpkit.Sampler.verify`."""
        return _verify_operator(self._state, self._number, logits=logits, drafts=drafts, **options)
