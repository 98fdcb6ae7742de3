"""The dispatch of a mixture of experts. A route is one of a token's k choices; a place is a row of experts' input."""

import math
from typing import Generic, Literal, NamedTuple

from warpkit import _native
from warpkit._arguments import Array, as_matrix, as_rows, check_shape, dtype_name, integer
from warpkit._native import Call


class Routes(NamedTuple, Generic[Array]):
    """Each token's k int32 experts, best first, and their float32 weights."""

    weights: Array
    experts: Array


class Aligned(NamedTuple, Generic[Array]):
    """The routes in the order of their experts. All are int32.

    Attributes:
        routes: The route at each place, or the number of routes for padding. vLLM's `sorted_token_ids`.
        block_experts: The expert of each block of places, or -1 past the total. vLLM's `expert_ids`.
        offsets: Each expert's first place, and then the total.
        total: One item: the places in use, with their padding. vLLM's `num_tokens_post_padded`.
        places: Each route's place, or -1 if it was dropped, in the shape of the routes' experts.
    """

    routes: Array
    block_experts: Array
    offsets: Array
    total: Array
    places: Array


def moe_route(
    logits: Array,
    k: int,
    *,
    scoring: Literal["softmax", "sigmoid"] = "softmax",
    bias: Array | None = None,
    groups: int = 1,
    kept_groups: int = 1,
    group_by_best_two: bool = False,
    renormalize: bool = False,
    scale: float = 1.0,
    live_tokens: Array | None = None,
    out: tuple[Array, Array] | None = None,
) -> Routes[Array]:
    """Chooses and weighs `k` experts for each row of float16, bfloat16 or float32 logits.

    Args:
        scoring: What turns the logits into scores.
        bias: A float32 for each expert, added to the scores that are compared but not to the weights.
        groups: The experts form this many equal groups of neighbours.
        kept_groups: Experts come only from this many of the best groups.
        group_by_best_two: A group counts as the sum of its best two scores, and not as its best one.
        renormalize: Divides the chosen scores by their sum.
        scale: Multiplies the weights, last.
        live_tokens: One int32. Tokens from that count on get the expert -1 and the weight 0.
    """
    call = Call("logits", logits, bias=bias, live_tokens=live_tokens)
    tokens, experts = as_rows("logits", logits)
    if scoring not in ("softmax", "sigmoid"):
        raise ValueError(f'scoring must be "softmax" or "sigmoid", not {scoring!r}')
    check_shape("bias", bias, (experts,))
    k = integer("k", k, 1, experts)
    options = {
        "k": k,
        "sigmoid": scoring == "sigmoid",
        "groups": integer("groups", groups, 1),
        "kept_groups": integer("kept_groups", kept_groups, 1),
        "group_by_best_two": group_by_best_two,
        "renormalize": renormalize,
        "scale": scale,
    }
    results = call.outputs(out, ((*tokens, k), "float32"), ((*tokens, k), "int32"))
    return Routes(*call.run(_native.moe_route, logits, options, bias, live_tokens, *results))


def moe_align(
    experts: Array,
    num_experts: int,
    block_size: int,
    *,
    expert_map: Array | None = None,
    out: tuple[Array, Array, Array, Array, Array] | None = None,
) -> Aligned[Array]:
    """Orders the routes by their int32 or int64 experts, stably, and pads each expert's to whole blocks.

    A route whose expert is out of range is dropped. For expert parallelism, the int32 `expert_map` gives the local
    expert for each global one, or -1. `num_experts` and the results are then local.
    """
    call = Call("experts", experts, expert_map=expert_map)
    num_experts = integer("num_experts", num_experts, 1, 2048)
    block_size = integer("block_size", block_size, 1, 65536)
    routes = math.prod(experts.shape)
    # This is `Alignment::capacity`, repeated so that PyTorch can trace it with symbolic sizes. The library checks it.
    opened = min(routes, num_experts)
    blocks = opened + (routes - opened) // block_size
    shapes = [(blocks * block_size,), (blocks,), (num_experts + 1,), (1,), tuple(experts.shape)]
    results = call.outputs(out, *((shape, "int32") for shape in shapes))
    return Aligned(*call.run(_native.moe_align, experts, num_experts, block_size, expert_map, results))


def gather_rows(input: Array, indices: Array, repeats: int = 1, *, out: Array | None = None) -> Array:
    """Row `index // repeats` of a matrix for each int32 or int64 index, or zeros if there is no such row.

    With `Aligned.routes` and the router's k, that is the experts' input.
    """
    call = Call("input", input)
    call.check("indices", indices)
    columns = _columns(input)
    rows = call.output(out, (*indices.shape, columns), dtype_name(input.dtype))
    return call.run(_native.gather_rows, input, indices, integer("repeats", repeats, 1), rows)[0]


def combine_rows(input: Array, indices: Array, weights: Array, *, out: Array | None = None) -> Array:
    """For each row of `indices`, the sum of the matrix's rows that it names, each times its float32 weight.

    With `Aligned.places` and `Routes.weights`, that mixes the experts' output. An index out of range adds nothing.
    """
    call = Call("input", input)
    call.check("indices", indices)
    call.check("weights", weights)
    columns = _columns(input)
    tokens, _ = as_rows("indices", indices)
    check_shape("weights", weights, tuple(indices.shape))
    rows = call.output(out, (*tokens, columns), dtype_name(input.dtype))
    return call.run(_native.combine_rows, input, indices, weights, rows)[0]


def _columns(input: Array) -> int:
    as_matrix("input", input)
    return as_rows("input", input)[1]
