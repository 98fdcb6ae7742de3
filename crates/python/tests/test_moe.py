"""The dispatch of a mixture of experts against NumPy."""

import numpy as np
import pytest

import warpkit
from checks import assert_close, assert_same, int32


def best(scores, k):
    return np.argsort(-scores, -1, kind="stable")[..., :k].astype(np.int32)


def test_softmax_routing(put, rng):
    logits = rng.standard_normal((2, 3, 16), np.float32)
    scores = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    weights, experts = warpkit.moe_route(put(logits), 2)
    assert_same(experts, best(logits, 2))
    assert_close(weights, np.take_along_axis(scores, best(logits, 2), -1))


@pytest.mark.parametrize("by_two", [False, True])
def test_grouped_routing_with_every_option(put, rng, by_two):
    logits, bias = rng.standard_normal((12, 32), np.float32), rng.random(32, np.float32)
    scores = 1 / (1 + np.exp(-logits))
    grouped = (scores + bias).reshape(12, 4, 8)
    kept = best(np.sort(grouped)[..., -2 if by_two else -1 :].sum(-1), 2)
    is_kept = (np.arange(4) == kept[..., None]).any(1)
    experts = best(np.where(is_kept[..., None], grouped, -np.inf).reshape(12, 32), 3)
    weights = np.take_along_axis(scores, experts, -1)
    weights *= 2.5 / weights.sum(-1, keepdims=True)
    experts[11:], weights[11:] = -1, 0

    routes = warpkit.moe_route(
        put(logits),
        3,
        scoring="sigmoid",
        bias=put(bias),
        groups=4,
        kept_groups=2,
        group_by_best_two=by_two,
        renormalize=True,
        scale=2.5,
        live_tokens=put(int32([11])),
    )
    assert_same(routes.experts, experts)
    assert_close(routes.weights, weights)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_align(put, dtype):
    aligned = warpkit.moe_align(put(np.array([2, 0, 2, -1, 2], dtype)), 3, 2)
    assert_same(aligned.routes, int32([1, 5, 0, 2, 4, 5, 5, 5]))
    assert_same(aligned.block_experts, int32([0, 2, 2, -1]))
    assert_same(aligned.offsets, int32([0, 2, 2, 6]))
    assert_same(aligned.total, int32([6]))
    assert_same(aligned.places, int32([2, 0, 3, -1, 4]))


@pytest.mark.parametrize(("routes", "experts", "block"), [(0, 4, 8), (3, 8, 4), (50, 4, 1), (50, 4, 16)])
def test_the_results_have_the_librarys_lengths(put, routes, experts, block):
    aligned = warpkit.moe_align(put(np.zeros(routes, np.int32)), experts, block)
    assert_same(aligned.total, int32([-(-routes // block) * block]))


def test_an_expert_map(put):
    aligned = warpkit.moe_align(put(int32([[0, 3], [2, 1]])), 2, 1, expert_map=put(int32([-1, -1, 0, 1])))
    assert_same(aligned.places, int32([[-1, 1], [0, -1]]))


def test_a_whole_layer(put, rng):
    tokens, logits = rng.standard_normal((6, 12), np.float32), rng.standard_normal((6, 8), np.float32)
    routes = warpkit.moe_route(put(logits), 2)
    aligned = warpkit.moe_align(routes.experts, 8, 4)
    inputs = warpkit.gather_rows(put(tokens), aligned.routes, 2)
    # Expert e multiplies by e.
    outputs = np.asarray(inputs) * np.repeat(aligned.block_experts, 4)[:, None].astype(np.float32)
    mixed = warpkit.combine_rows(put(outputs), aligned.places, routes.weights)
    assert_close(mixed, tokens * (np.asarray(routes.weights) * np.asarray(routes.experts)).sum(1, keepdims=True))
