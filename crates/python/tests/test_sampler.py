"""The sampler: that each option and argument reaches the kernels. The library's own tests check the distributions."""

import numpy as np
import pytest

import warpkit
from checks import assert_same, int32

# The probabilities are about 0.64, 0.24, 0.09 and 0.03.
FALLING = np.array([3, 2, 1, 0], np.float32)


def draws(put, logits, steps, history=False, **options):
    sizes = {"vocab_size": len(logits), "history_capacity": len(logits)} if history else {}
    sampler = warpkit.Sampler(1, like=put(logits), **sizes)
    sampler.set_slot(0, **options)
    return [int(np.asarray(sampler.sample(put(logits)))) for _ in range(steps)]


def one_hot(tokens, vocabulary=8):
    return np.eye(vocabulary, dtype=np.float32)[np.array(tokens)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_new_slots_are_greedy(put, rng, dtype):
    logits = rng.standard_normal((2, 3, 100)).astype(dtype)
    assert_same(warpkit.Sampler(6, like=put(logits)).sample(put(logits)), logits.argmax(-1).astype(np.int32))


@pytest.mark.parametrize(
    ("options", "kept"),
    [({"temperature": 50}, 4), ({"temperature": 0}, 1), ({"top_k": 2}, 2), ({"top_p": 0.7}, 2), ({"min_p": 0.1}, 3)],
)
def test_options_keep_the_best_tokens(put, options, kept):
    logits = put(np.tile(FALLING, (60, 1)))
    sampler = warpkit.Sampler(1, like=logits)
    sampler.set_slot(0, seed=1, **options)
    assert set(np.asarray(sampler.sample(logits, slots=put(np.zeros(60, np.int32))))) == set(range(kept))


def test_the_draw_orders_lay_out_the_same_probabilities_differently(put):
    def tokens(logits, **options):
        sampler = warpkit.Sampler(1, like=put(logits), **options)
        sampler.set_slot(0, seed=1, top_p=0.7)
        return [int(np.asarray(sampler.sample(put(logits)))) for _ in range(30)]

    assert tokens(FALLING) == tokens(FALLING, draw_order="index") != tokens(FALLING, draw_order="rank")
    assert set(tokens(FALLING, draw_order="index")) == {0, 1}
    with pytest.raises(ValueError, match="draw_order"):
        tokens(FALLING, draw_order="random")


def test_the_seed_and_the_position_decide_the_tokens(put):
    flat = np.zeros(1000, np.float32)
    tokens = draws(put, flat, 4, seed=2**64 - 1)
    assert draws(put, flat, 2, seed=2**64 - 1, position=2) == tokens[2:]
    assert draws(put, flat, 4, seed=8) != tokens
    assert draws(put, flat, 4) != draws(put, flat, 4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"repetition_penalty": 10, "prompt": [0, -200]}, [1, 2, 0]),
        ({"presence_penalty": 1.5}, [0, 1, 0, 0]),
        ({"frequency_penalty": 0.8}, [0, 0, 1, 0, 1, 2]),
        ({"presence_penalty": 1.5, "output": [0, -1]}, [1, 0]),
        ({"logit_bias": {0: -np.inf, 3: 2.5}}, [3]),
        ({"stop_tokens": [0], "min_tokens": 2}, [1, 1, 0]),
    ],
)
def test_histories(put, options, expected):
    assert draws(put, FALLING, len(expected), history=True, temperature=0, **options) == expected


def test_a_fork_continues_from_its_parent(put):
    logits = put(np.zeros((3, 1000), np.float32))
    sampler = warpkit.Sampler(3, like=logits)
    sampler.set_slot(0, seed=5)
    sampler.sample(logits)
    sampler.fork_slot(0, 1, seed=5)
    sampler.fork_slot(0, 2, seed=6)
    parent, same, other = np.asarray(sampler.sample(logits))
    assert parent == same != other


def test_idle_rows_masks_and_padding(put):
    logits = put(np.tile(np.array([3, 2, 1, 9], np.float32), (3, 1)))
    sampler = warpkit.Sampler(2, like=logits, vocab_size=3)
    tokens = sampler.sample(logits, slots=put(int32([1, -1, 0])), mask=put(int32([[0b110], [-1], [-1]])))
    assert_same(tokens, int32([1, -1, 0]))


def test_the_last_position_of_a_batch_needs_no_copy(put):
    logits = put(one_hot([[1, 2, 3], [4, 5, 6]]))
    assert_same(warpkit.Sampler(2, like=logits).sample(logits[:, -1]), int32([3, 6]))


def test_verify_accepts_drafts_until_one_is_wrong(put):
    logits = put(one_hot([[1, 2, 3]] * 4))
    drafts, lengths, slots = int32([[1, 2], [1, 7], [1, 2], [1, 2]]), int32([2, 2, 0, 2]), int32([2, 1, 0, -1])
    result = warpkit.Sampler(3, like=logits).verify(logits, put(drafts), lengths=put(lengths), slots=put(slots))
    assert_same(result.tokens, int32([[1, 2, 3], [1, 2, -1], [1, -1, -1], [-1, -1, -1]]))
    assert_same(result.rows, int32([[0, 1, 2], [3, 4, -1], [6, -1, -1], [-1, -1, -1]]))
    assert_same(result.counts, int32([3, 2, 1, 0]))


def test_verify_follows_a_tree_under_a_mask_and_flags_a_malformed_one(put):
    logits, mask = put(one_hot([[1, 2, 3]] * 2)), np.full((2, 3, 1), -1, np.int32)
    mask[0, 2] = 1 << 5
    drafts, parents = put(int32([[7, 1]] * 2)), put(int32([[-1, -1], [1, 0]]))
    result = warpkit.Sampler(2, like=logits).verify(logits, drafts, parents=parents, mask=put(mask))
    assert_same(np.asarray(result.tokens)[0], int32([1, 5, -1]))
    assert_same(np.asarray(result.rows)[0], int32([0, 2, -1]))
    assert_same(result.counts, int32([2, -1]))


@pytest.mark.parametrize("width", [0, 2])
def test_verify_gives_the_tokens_of_sample(put, width):
    tokens = draws(put, np.zeros(500, np.float32), width + 1, seed=3)
    logits = put(np.zeros((1, width + 1, 500), np.float32))
    sampler = warpkit.Sampler(1, like=logits)
    sampler.set_slot(0, seed=3)
    assert_same(sampler.verify(logits, put(int32([tokens[:-1]]))).tokens, int32([tokens]))
